# In your project: docker build --build-context sdk=/path/to/stepmesh/sdk/python --tag my-python-worker:dev .
# For a LangGraph project, `stepmesh deploy-files` writes these files instead.
FROM python:3.13-slim
WORKDIR /app
COPY --from=sdk . /opt/stepmesh
COPY requirements.txt .
RUN pip install --no-cache-dir "/opt/stepmesh[tools,otel]" --requirement requirements.txt
COPY . .
USER 65532:65532
ENTRYPOINT ["python", "-m", "stepmesh", "serve", "worker.py:worker"]
