// Talks to the server. The token is kept in storage that belongs to this origin, port included.

const RETRY_MS = 1000;
const BREATHE_MS = 15;

class Refusal extends Error {}

export function keepToken(token) {
  localStorage.setItem("token", token);
}

async function request(path, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`/api/${path}`, { headers, ...options }).catch(() => {
    throw new Error("tackroom does not answer; is it still running?");
  });
  if (response.ok) return response;
  const { message, hint } = await response.json().catch(() => ({ message: response.statusText }));
  throw new Refusal(hint ? `${message}; ${hint}` : message);
}

export const get = async (path) => (await request(path)).json();

export async function post(path, body = {}) {
  const response = await request(path, { method: "POST", body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

export const at = (id, rest) => `sessions/${encodeURIComponent(id)}/${rest}`;

/**
 * Feed a log its frames until `signal` aborts. Each connection starts at the first event that the
 * log lacks, so a broken one loses and repeats nothing. `changed` hears of each frame or trouble.
 */
export async function follow(log, signal, changed) {
  while (!signal.aborted) {
    try {
      const response = await request(at(log.id, `events?from=${log.length}`), { signal });
      for await (const line of lines(response.body)) {
        if (signal.aborted) return;
        log.take(JSON.parse(line));
        changed("");
      }
    } catch (error) {
      if (error instanceof Refusal) return changed(error.message);
    }
    if (!signal.aborted) changed("The connection is lost. Trying again…");
    await pause(RETRY_MS);
  }
}

/** Whole lines only. Data that has already arrived never yields to the browser, so this does. */
async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let rested = performance.now();
  for (let read; !(read = await reader.read()).done;) {
    const parts = read.value.split("\n");
    parts[0] = rest + parts[0];
    rest = parts.pop();
    for (const part of parts) {
      yield part;
      if (performance.now() - rested > BREATHE_MS) {
        await pause(0);
        rested = performance.now();
      }
    }
  }
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
