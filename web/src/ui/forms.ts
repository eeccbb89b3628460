/** A form's submit handler, which is given its fields as text. */
export function withFields(take: (field: (name: string) => string) => unknown) {
  return (event: SubmitEvent): void => {
    event.preventDefault();
    const fields = new FormData(event.target as HTMLFormElement);
    take((name) => String(fields.get(name) ?? ""));
  };
}
