// Calls the HTTP API of the process that served the page.

const PATIENCE_MS = 3000;

// The token stays in this tab. As a header, unlike a cookie, no other page can have it sent.
export const setToken = (token) => sessionStorage.setItem("token", token);

// Takes the options of fetch(). A refusal is thrown with its `status`, and the `token` it was for.
export async function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    signal: AbortSignal.timeout(PATIENCE_MS),
    ...options,
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...options.headers },
  });

  if (response.ok) return response;
  const { error } = await response.json();
  throw Object.assign(new Error(error), { status: response.status, token });
}
