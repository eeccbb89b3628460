// Where the server is. Behind a proxy it may lie under a path, so no address in the page starts with "/".

/** Ends in a slash. Every script of the page is served from its `assets/`. */
const ROOT = new URL(import.meta.url.replace(/assets\/[^/]*$/, ""));

/** The whole address of one of the server's paths, such as `api/v1/health`, or "" for the front page. */
export function serverUrl(path: string): string {
  return ROOT.href + path;
}

/** Which of the server's paths this page is at, in the form that `serverUrl` takes. */
export function pagePath(): string {
  const { pathname } = location;
  return pathname.startsWith(ROOT.pathname) ? pathname.slice(ROOT.pathname.length) : pathname.slice(1);
}

/** Text with broken escapes is left as it is. */
export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** For the page about a file on GitHub, which other sites may not read, the file itself. Any other address stays. */
export function rawIfOnGitHub(url: URL): URL {
  const [, repository, path] = /^\/([^/]+\/[^/]+)\/(?:raw|blob)\/(.+)/.exec(url.pathname) ?? [];
  return url.host === "github.com" && path
    ? new URL(`https://raw.githubusercontent.com/${repository}/${path}`)
    : url;
}
