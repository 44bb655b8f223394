import type { VNode } from "preact";
import { call, keepToken, session, signedOutFor } from "../api";
import { useAction } from "../hooks";
import { amend, param } from "../route";
import { typed } from "../ui/parts";
import { Problem } from "../ui/states";

/** Asks what the token grants. A token for one namespace starts in it. */
export async function openSession(): Promise<void> {
  const granted = await call("Session", {});
  if (granted.namespace !== "*" && !param("ns")) amend({ ns: granted.namespace });
  signedOutFor.value = undefined;
  session.value = granted;
}

export function SignIn(): VNode {
  const action = useAction();
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const token = typed(new FormData(event.currentTarget as HTMLFormElement), "token").trim();
    action.run(() => {
      if (!/^[!-~]+$/.test(token)) throw new Error("A token is one word, in ASCII.");
      keepToken(token);
      return openSession();
    });
  };
  return (
    <main class="sign-in">
      <form class="card form" onSubmit={onSubmit}>
        <img src="/console/icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Stepmesh</h1>
        <p class="muted">This mesh needs a token. It is kept until you close this tab.</p>
        <label class="field">
          Token
          <input name="token" type="password" required autofocus autocomplete="off" />
        </label>
        <Problem error={action.error ?? signedOutFor.value} />
        <button class="primary">Sign in</button>
        <p class="hint">
          Make one with <code>stepmesh tokens create</code>.
        </p>
      </form>
    </main>
  );
}
