// This is served within the sign-in page, so it imports nothing.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

/** Goes to the page that was asked for. Only a change of path loads it anew. */
function enter() {
  const wanted = location.hash.startsWith("#/") ? location.hash : "";
  history.replaceState(null, "", "/signin");
  location.replace(`/${wanted}`);
}

/** @param {{code: string} | {token: string}} credentials */
async function signIn(credentials) {
  try {
    const response = await fetch("/signin", { method: "POST", body: JSON.stringify(credentials) });
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.error);
    localStorage.setItem("proof", reply.proof);
    if (!(await resume())) throw new Error("this browser keeps no cookie for this site: allow it one");
  } catch (error) {
    form.querySelector("[role=alert]")?.replaceChildren(/** @type {Error} */ (error).message);
  }
}

/** Enters with a session that is still good. A link from another site comes without its cookie. */
async function resume() {
  const proof = localStorage.getItem("proof");
  const good = proof !== null && (await fetch("/v1/choices", { headers: { "X-Drover-Session": proof } })).status !== 401;
  if (good) enter();
  return good;
}

async function arrive() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) history.replaceState(null, "", "/signin");
  if (!(await resume()) && code) await signIn({ code });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn({ token: /** @type {HTMLInputElement} */ (form.querySelector("[type=password]")).value });
});
addEventListener("hashchange", arrive);
arrive();
