/** A handler for a form's event, such as submit, which is given its fields as text. */
export function withFields(take: (field: (name: string) => string) => unknown) {
  return (event: Event): void => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    take((name) => String(fields.get(name) ?? ""));
  };
}
