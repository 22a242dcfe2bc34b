import { useEffect, useState } from "react";
import { post } from "./api";
import { profile, token } from "./store";
import { Button, Form } from "./ui/kit";

export function SignIn({ code }: { code?: string }) {
  const [error, setError] = useState("");
  useEffect(() => {
    if (!code) return;
    post("api/sign-in", { code, device: device() })
      .then(
        (answer) => enter(answer.token),
        (problem) => setError(problem.message),
      )
      .finally(() => location.replace("#/today"));
  }, [code]);

  function tryToken(secret = "") {
    const headers = { Authorization: `Bearer ${encodeURI(secret.trim())}` };
    const refused = (problem: Error) =>
      setError(problem.message.startsWith("Send ") ? "That token is not known." : problem.message);
    return post("api/actions/gateway.status", {}, headers).then(() => enter(secret.trim()), refused);
  }

  if (code) return null;
  return (
    <main className="sign-in stack">
      <img src="./icon.svg" alt="" width={56} height={56} />
      <h1>Hestia</h1>
      <p className="muted">
        Run <code>hestia dashboard</code> for a link that signs you in, or paste a token from{" "}
        <code>hestia token create</code>.
      </p>
      <Form className="quick" onSubmit={({ secret }) => tryToken(secret)}>
        <input name="secret" type="password" required aria-label="Token" placeholder="hst_…" />
        <Button type="submit" kind="primary">
          Sign in
        </Button>
      </Form>
      {error && (
        <p className="notice bad" role="alert">
          {error}
        </p>
      )}
    </main>
  );
}

function enter(secret: string) {
  profile.set("");
  token.set(secret);
}

/** What this browser is called in the list of tokens. */
function device() {
  const first = (names: Record<string, string>) =>
    Object.entries(names).find(([sign]) => navigator.userAgent.includes(sign))?.[1];
  const browser = first({
    Edg: "Edge",
    Firefox: "Firefox",
    FxiOS: "Firefox",
    Chrom: "Chrome",
    CriOS: "Chrome",
    Safari: "Safari",
  });
  const system = first({
    Android: "Android",
    iPhone: "iPhone",
    iPad: "iPad",
    Mac: "Mac",
    Windows: "Windows",
    Linux: "Linux",
  });
  return [browser, system].filter(Boolean).join(" on ");
}
