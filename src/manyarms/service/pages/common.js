// What both pages share. Users' text only ever becomes a text node.

export const link = new URLSearchParams(location.hash.slice(1));
export const byId = (id) => document.getElementById(id);
export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shown(value) {
  if (typeof value !== "number" || Number.isInteger(value)) return String(value ?? "");
  return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
}

export function complain(text) {
  byId("trouble").hidden = !text;
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
}

// A failure has the reply's status, which is 0 if there was none.
export async function request(token, path, { body, headers, keepalive } = {}) {
  let response;
  try {
    response = await fetch(`api/studies${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
      body: body && JSON.stringify(body),
      keepalive,
      signal: AbortSignal.timeout(60000),
    });
    const isJson = response.headers.get("Content-Type") === "application/json";
    if (response.ok) return await (isJson ? response.json() : response.blob());
  } catch {
    throw Object.assign(new Error("The server cannot be reached."), { status: 0 });
  }
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}
