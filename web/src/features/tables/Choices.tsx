// The table dialog's fields, and the questions that it must have answered.

import { counted } from "../../lib/format.ts";
import { Button } from "../../ui/Button.tsx";
import { InputField, SelectField } from "../../ui/fields.tsx";
import { readLines, writeLines } from "./lines.ts";
import type { Choices, Task } from "./plan.ts";
import type { Format } from "./reading.ts";
import { ENCODINGS, SEPARATORS } from "./records.ts";
import type { ShownColumn, ShownPlan } from "./source.ts";

const SHOWN_QUESTIONS = 3;
const TASKS: Record<Task, string> = {
  classification: "Classification",
  regression: "Regression",
};
const MARKS = { "": "As the file shows", ".": "Point: 1,234.5", ",": "Comma: 1.234,5" };
const SPELLINGS = { merged: "One category", exact: "Two categories" };

export interface ChoiceProps {
  plan: ShownPlan;
  choices: Choices;
  choose(changed: Choices): void;
}

export function TaskFields({ plan: { columns, target, task, counts }, choices, choose }: ChoiceProps) {
  return (
    <div class="fields">
      <SelectField
        label="Column to predict"
        value={choices.target ?? target}
        options={columns.map(({ index, name }) => [index, name] as const)}
        onChange={(index) => choose({ target: index, task: undefined })}
      />
      <SelectField
        label="Task"
        value={choices.task ?? task}
        options={optionsOf(TASKS)}
        onChange={(chosen) => choose({ task: chosen })}
      />
      <p class="summary" data-testid="table-summary">
        {counted(counts.rows, "row")} · {counted(counts.inputs, "input")}
        {task === "classification" && ` · ${counted(counts.classes, "class", "classes")}`}
      </p>
    </div>
  );
}

export function Questions({ plan: { columns }, choices, choose }: ChoiceProps) {
  function answersTo({ question, index, role }: ShownColumn): [string, Choices][] {
    if (question?.about === "mark") {
      return ([".", ","] as const).map((mark) => [`It means ${question.readings[mark]}`, { mark }]);
    }
    const asEmpty = { emptiesStrays: { ...choices.emptiesStrays, [index]: true } };
    return [
      ["Count as empty", asEmpty],
      role === "target"
        ? ["Predict a class", { task: "classification" }]
        : ["Make it a category", { roles: { ...choices.roles, [index]: "category" } }],
    ];
  }

  const asking = columns
    .filter(({ question, role }) => question && role !== "unused")
    .toSorted((a, b) => Number(b.role === "target") - Number(a.role === "target"))
    .slice(0, SHOWN_QUESTIONS);
  return (
    <>
      {asking.map((column) => (
        <div key={column.index} class="callout actions" role="alert">
          <p>{column.question?.text}</p>
          {answersTo(column).map(([label, answer]) => (
            <Button key={label} class="small" onClick={() => choose(answer)}>
              {label}
            </Button>
          ))}
        </div>
      ))}
    </>
  );
}

interface FormatProps extends Pick<ChoiceProps, "choices" | "choose"> {
  format: Format;
  changeFormat(changed: Format): void;
}

export function FormatFields({ format, choices, changeFormat, choose }: FormatProps) {
  function chooseHeader({ valueAsNumber: line }: HTMLInputElement): void {
    changeFormat({ headerLine: Number.isInteger(line) && line >= 0 ? line : undefined });
  }
  function chooseLines(field: HTMLInputElement): void {
    const leftOut = readLines(field.value);
    field.setCustomValidity(leftOut ? "" : "Give the numbers of lines, such as 14, 20-25.");
    if (field.reportValidity()) choose({ leftOut });
  }
  const leftOut = writeLines(choices.leftOut ?? []);
  return (
    <section class="stack format">
      <h3>How the file is read</h3>
      <div class="fields">
        <SelectField
          label="Separator"
          value={format.separator ?? ","}
          options={optionsOf(SEPARATORS)}
          onChange={(separator) => changeFormat({ separator })}
        />
        <SelectField
          label="Decimal mark"
          value={choices.mark ?? ""}
          options={optionsOf(MARKS)}
          onChange={(chosen) => choose({ mark: chosen || undefined })}
        />
        <SelectField
          label="Encoding"
          value={format.encoding ?? "utf-8"}
          options={optionsOf(ENCODINGS)}
          onChange={(encoding) => changeFormat({ encoding })}
        />
        <InputField
          label="Header line (0 for none)"
          type="number"
          min={0}
          value={format.headerLine}
          onChange={(event) => chooseHeader(event.currentTarget)}
        />
        <SelectField
          label="“no” and “No”"
          value={choices.exactSpelling ? "exact" : "merged"}
          options={optionsOf(SPELLINGS)}
          onChange={(chosen) => choose({ exactSpelling: chosen === "exact" })}
        />
        <InputField
          label="Lines to leave out"
          type="text"
          placeholder="14, 20-25"
          value={leftOut}
          onChange={(event) => chooseLines(event.currentTarget)}
        />
      </div>
    </section>
  );
}

export function optionsOf<Key extends string>(texts: Record<Key, string>): [Key, string][] {
  return Object.entries(texts) as [Key, string][];
}
