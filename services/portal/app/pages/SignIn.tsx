// For a reader whom the server does not know.

import type { Refusal } from "../api/client";

export function SignIn({ refusal }: { refusal: Refusal }) {
  const kept = [...new URLSearchParams(location.search)].filter(([name]) => name !== "token");
  return (
    <main className="sign-in">
      <h1>Sign in to sledger</h1>
      {refusal.kind !== "not-signed-in" && (
        <p className="failure" role="alert">
          {refusal.kind === "unknown-token"
            ? "This sign-in has expired, or is not valid."
            : `Sign-in failed: ${refusal.message}.`}
        </p>
      )}
      <p>
        Run <code>sledger login</code> on the cluster, and open the link that it prints or paste its token here. If your
        site has single sign-on, <a href={`?${new URLSearchParams(kept)}`}>load this page again</a>.
      </p>
      <form className="controls">
        {kept.map(([name, value]) => (
          <input key={`${name}=${value}`} type="hidden" name={name} value={value} />
        ))}
        <label className="field">
          Token <input name="token" type="password" size={28} required autoComplete="off" />
        </label>
        <button type="submit">Sign in</button>
      </form>
    </main>
  );
}
