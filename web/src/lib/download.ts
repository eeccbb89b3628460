const KEEP_URL_MS = 60_000;

/** Has the browser download an address of this origin. */
export function saveAddress(name: string, href: string): void {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

/** Hands the user a file. */
export function saveFile(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  saveAddress(name, href);
  setTimeout(() => URL.revokeObjectURL(href), KEEP_URL_MS);
}
