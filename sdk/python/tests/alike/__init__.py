"""Small programs that assert what LangGraph does. Each runs natively, which checks the test, and through `deploy`."""
