import { useId, useState } from "preact/hooks";
import { brief } from "../../lib/format.ts";
import { STAGE_LIMITS } from "../../protocol/limits.ts";
import type { Control, ControlValue, SliderForm } from "../../protocol/stage.ts";
import { Button } from "../../ui/Button.tsx";
import { IconButton } from "../../ui/IconButton.tsx";
import { Select } from "../../ui/Select.tsx";
import type { ControlSet } from "./model.ts";
import { fitted, trackOf, typedValue } from "./track.ts";
import "./controls.css";

interface Props {
  controls: ControlSet;
  isLive: boolean;
}

/** With `shown`, only those. */
export function ControlPanel({ controls, isLive, shown: some }: Props & { shown?: readonly Control[] }) {
  const shown = some ?? controls.shown;
  const groups = [...new Set(shown.map(({ group }) => group))];
  return (
    <section class="stage-controls" aria-label="Controls" data-testid="controls">
      <div class="control-groups">
        {groups.map((group) => {
          const members = shown.filter((control) => control.group === group);
          return (
            <fieldset key={group} style={{ flexGrow: members.length }} data-few={groups.length <= 2}>
              {group && <legend>{group}</legend>}
              <div class="control-grid">
                {runsOf(members).map((run) => (
                  <div key={run[0]?.label} class="control-run" data-kind={run[0]?.kind}>
                    {run.map((control) => (
                      <Field key={control.label} control={control} controls={controls} isLive={isLive} />
                    ))}
                  </div>
                ))}
              </div>
            </fieldset>
          );
        })}
      </div>
      <IconButton
        icon="undo"
        label="Restore the script's values"
        disabled={(some ?? controls.all.value).every((control) => control.value === control.default)}
        onClick={() => controls.restoreDefaults(some)}
      />
    </section>
  );
}

/** Neighbouring checkboxes share a cell, and so do neighbouring actions. */
function runsOf(members: Control[]): Control[][] {
  const runs: Control[][] = [];
  for (const control of members) {
    const last = runs.at(-1);
    if (last?.[0]?.kind === control.kind && (control.kind === "checkbox" || control.kind === "action"))
      last.push(control);
    else runs.push([control]);
  }
  return runs;
}

function Field({ control, controls, isLive }: Props & { control: Control }) {
  const id = useId();
  const choose = (value: ControlValue) => controls.choose(control, value);
  switch (control.kind) {
    case "slider":
      return <Slider control={control} choose={choose} />;
    case "select":
      return (
        <div class="control">
          <label for={id}>{captionOf(control)}</label>
          <Select id={id} value={String(control.value)} options={control.options} onChange={choose} />
        </div>
      );
    case "text":
      return (
        <div class="control">
          <label for={id}>{captionOf(control)}</label>
          <input
            id={id}
            class="control-text"
            type="text"
            autocomplete="off"
            maxLength={STAGE_LIMITS.valueChars / 2}
            value={String(control.value)}
            onInput={(event) => choose(event.currentTarget.value)}
          />
        </div>
      );
    case "checkbox":
      return (
        <label class="control-check">
          <input
            type="checkbox"
            checked={control.value === true}
            onChange={(event) => choose(event.currentTarget.checked)}
          />
          {captionOf(control)}
        </label>
      );
    case "action":
      return (
        <Button class="small" disabled={!isLive} onClick={() => controls.press(control)}>
          {captionOf(control)}
        </Button>
      );
  }
}

function Slider({ control, choose }: { control: Control & SliderForm; choose: (value: number) => void }) {
  const id = useId();
  const track = trackOf(control);
  const value = Number(control.value);
  const shown = brief(value, 6);
  // Neighbouring positions can round to one value, and the arrow keys must still get past them.
  const [moved, setMoved] = useState(0);
  const position = moved <= track.last && track.valueAt(moved) === value ? moved : track.positionOf(value);
  const [draft, setDraft] = useState<string>();

  function move(to: number): void {
    setMoved(to);
    choose(track.valueAt(to));
  }

  /** Gives whether there was nothing wrong with it. */
  function takeDraft(): boolean {
    const typed = typedValue(control, draft ?? "");
    if (typed !== undefined) choose(fitted(control, typed));
    return typed !== undefined || !draft?.trim();
  }

  function edit(field: HTMLInputElement, text: string | undefined): void {
    field.setCustomValidity("");
    setDraft(text);
  }

  return (
    <div class="control">
      <label for={id}>{captionOf(control)}</label>
      <input
        class="control-value"
        type="text"
        aria-label={`Value of ${captionOf(control)}`}
        autocomplete="off"
        style={{ width: `${Math.max(2, (draft ?? shown).length) + 1}ch` }}
        value={draft ?? shown}
        onInput={({ currentTarget: field }) => edit(field, field.value)}
        onBlur={({ currentTarget: field }) => {
          takeDraft();
          edit(field, undefined);
        }}
        onKeyDown={({ key, currentTarget: field }) => {
          if (key === "Escape" || (key === "Enter" && takeDraft())) edit(field, undefined);
          else if (key === "Enter") {
            field.setCustomValidity("Type a number, such as 0.5, 1,000 or 3e-4.");
            field.reportValidity();
          }
        }}
      />
      <input
        id={id}
        type="range"
        min={0}
        max={track.last}
        value={position}
        aria-valuetext={shown}
        style={{ "--filled": `${(100 * position) / (track.last || 1)}%` }}
        onInput={(event) => move(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}

/** A widget need not have a description. */
function captionOf({ kind, label, text = label }: Control): string {
  return text || (kind === "action" ? "Button" : "Value");
}
