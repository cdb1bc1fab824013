// Calls to the control API.

const tokenKey = "understudy-token";

/** The cluster answered, and refused. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token It is kept for this tab only. */
export function setToken(token) {
  sessionStorage.setItem(tokenKey, token);
}

export function hasToken() {
  return sessionStorage.getItem(tokenKey) !== null;
}

/**
 * @param {string} method
 * @param {string} path Relative, so that the page works under a proxy's prefix too.
 * @param {unknown} [body]
 * @param {number} [patienceMs]
 */
export async function call(method, path, body, patienceMs = 90_000) {
  const response = await fetch(path, {
    method,
    headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` } : {},
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMs),
  });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.text();
}

/**
 * @param {string} path
 * @param {Record<string, string | number | boolean | null | undefined>} [parameters] Empty ones are left out.
 */
export function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return call("GET", given.length > 0 ? `${path}?${query}` : path, undefined, 10_000);
}

/**
 * Gives the reason in place of an answer that did not come.
 * @template T
 * @param {Promise<T>} answer
 * @returns {Promise<T | Error>}
 */
export function orError(answer) {
  return answer.catch((error) => error);
}
