import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { ask } from "../../../api/client.ts";
import { readStored, removeStored, writeStored } from "../../../lib/storage.ts";
import { useTask } from "../../../lib/task.ts";
import { checkHasNoToken } from "../../../projects/secrets.ts";
import { Fault } from "../../../ui/Fault.tsx";
import { Field, InputField, Submit } from "../../../ui/fields.tsx";
import { withFields } from "../../../ui/forms.ts";
import { type Link, MAX_CHARS } from "../api.ts";
import type { Classroom } from "../classroom.ts";
import { chosenFiles, FileChoice } from "../FileChoice.tsx";

const USUAL_CAPACITY = 100;
const MAX_CAPACITY = 1000;

type Terms = Pick<Link, "title" | "instructions" | "capacity">;

export function NewLink({ isLesson, classroom }: { isLesson: boolean; classroom: Classroom }) {
  const [leftOut, setLeftOut] = useState<string[]>([]);
  const project = classroom.workspace.state.project.value;
  const tab = isLesson ? "lessons" : "links";
  if (!project) return null;

  async function make({ instructions, ...terms }: Terms): Promise<void> {
    const lesson = project &&
      instructions !== null && { instructions, ...(await chosenFiles(project, leftOut)) };
    checkHasNoToken({ ...lesson });
    classroom.showOwner(`${tab}/${(await ask<Link>("POST", tab, { ...terms, ...lesson })).id}`);
  }

  const start = {
    title: isLesson ? project.name : "",
    instructions: isLesson ? "" : null,
    capacity: USUAL_CAPACITY,
  };
  return (
    <LinkForm
      key={tab}
      id={tab}
      start={start}
      verb={isLesson ? "Make the lesson" : "Make the link"}
      take={make}
      cancel={() => classroom.showOwner(tab)}
    >
      {isLesson && <FileChoice project={project} leftOut={leftOut} setLeftOut={setLeftOut} />}
      {isLesson && (
        <p class="faint">Students get these files as they are now. Your later edits do not reach them.</p>
      )}
    </LinkForm>
  );
}

interface FormProps {
  /** What is typed is kept under this until it is taken or cancelled, whatever else closes the form. */
  id: string;
  start: Terms;
  verb: string;
  take(terms: Terms): Promise<unknown>;
  cancel(): void;
  children?: ComponentChildren;
}

export function LinkForm({ id, start: given, verb, take, cancel, children }: FormProps) {
  const { isBusy, fault, attempt } = useTask();
  const draft = `form.${id}`;
  const [start] = useState(() => readStored<Terms>("sessionStorage", draft) ?? given);
  const isLesson = start.instructions !== null;
  const discard = () => removeStored("sessionStorage", draft);
  const termsOf = (field: (name: string) => string): Terms => ({
    title: field("title"),
    instructions: isLesson ? field("instructions") : null,
    capacity: Number(field("capacity")),
  });
  async function submit(terms: Terms): Promise<void> {
    checkHasNoToken(terms);
    await take(terms);
    discard();
  }
  return (
    <form
      class="stack class-form"
      data-draft
      onInput={withFields((field) => writeStored("sessionStorage", draft, termsOf(field)))}
      onSubmit={withFields((field) => attempt(() => submit(termsOf(field))))}
    >
      <InputField
        label="Title"
        name="title"
        defaultValue={start.title}
        maxLength={MAX_CHARS.title}
        required
      />
      {isLesson && (
        <Field label="Instructions">
          <textarea
            name="instructions"
            rows={6}
            defaultValue={start.instructions ?? ""}
            maxLength={MAX_CHARS.prose}
          />
        </Field>
      )}
      <InputField
        label="How many may join"
        name="capacity"
        type="number"
        min={1}
        max={MAX_CAPACITY}
        defaultValue={start.capacity}
        required
      />
      {children}
      <Fault text={fault} />
      <Submit
        verb={verb}
        disabled={isBusy}
        cancel={() => {
          discard();
          cancel();
        }}
      />
    </form>
  );
}
