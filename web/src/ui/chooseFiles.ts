type Options = Partial<Pick<HTMLInputElement, "multiple" | "accept" | "webkitdirectory">>;

/** Opens the browser's file chooser. `onChosen` is not called if the user cancels. */
export function chooseFiles(onChosen: (files: File[]) => void, options: Options = {}): void {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true, ...options });
  input.addEventListener("change", () => input.files?.length && onChosen(Array.from(input.files)));
  input.click();
}
