// The page's addresses. They are all fragments, so none of them reaches the server.

const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

/** `rest` is nothing for the chat, or "trajectory" and perhaps the seq of an entry. */
export const sessionLink = (id, ...rest) => link("session", id, ...rest);
/** A row as it is in the lock with this digest. */
export const rowLink = (row, digest) => link("inventory", row, digest);

export function currentRoute() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}
