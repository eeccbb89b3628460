import type { ComponentProps } from "preact";

export interface SelectProps<Value> extends Pick<ComponentProps<"select">, "id" | "aria-label"> {
  value: Value | undefined;
  /** Each is a value that reads as itself, or a value and its text. */
  options: readonly (Value | readonly [Value, string])[];
  onChange(value: NoInfer<Value>): void;
}

export function Select<Value extends string | number>({ options, onChange, ...select }: SelectProps<Value>) {
  const pairs = options.map((each) => (typeof each === "object" ? each : ([each, String(each)] as const)));
  function choose({ selectedIndex }: HTMLSelectElement): void {
    const pair = pairs[selectedIndex];
    if (pair) onChange(pair[0]);
  }
  return (
    <select {...select} onChange={(event) => choose(event.currentTarget)}>
      {pairs.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}
