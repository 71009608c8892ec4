import { setToken } from "../api";
import { Problem } from "../parts";

export function SignIn({ wasRefused, onToken }: { wasRefused: boolean; onToken: () => void }) {
  return (
    <form
      class="card sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        setToken(String(new FormData(event.currentTarget).get("token")).trim());
        onToken();
      }}
    >
      <h1 class="brand">
        <img src="assets/icon.svg" alt="" />
        Headcount
      </h1>
      <p class="muted">
        This server needs its token, or its read-only token. It is kept until you close this tab.
      </p>
      <label class="field">
        <span>Token</span>
        <input
          name="token"
          type="password"
          autoComplete="current-password"
          required
          pattern="\s*[!-~]+\s*"
          // biome-ignore lint/a11y/noAutofocus: the page has nothing else
          autoFocus
        />
      </label>
      {wasRefused && <Problem message="That token is not valid for this server." />}
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}
