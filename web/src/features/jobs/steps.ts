// Asks the run for its prepared steps, and for one of them as a job. torchyard_client/browser/job_dialog.py
// answers, but so could the script: only a program and its tensors are taken, and only in reply to a question.

import * as v from "valibot";
import { serverUrl } from "../../api/urls.ts";
import { fromBase64, toBase64 } from "../../lib/bytes.ts";
import { randomId } from "../../lib/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { finite, list, type Of, parse, text } from "../../protocol/schema.ts";
import type { Runs } from "../../run/runs.ts";

const MAX_STEPS_LISTED = 50;
const MAX_NAME_CHARS = 200;
/** A longer command is a burden to a terminal, so its parts go in files. */
const MAX_COMMAND_CHARS = 50_000;
const PRINTABLE = /^[ -~]*$/;

const PreparedStep = v.object({
  key: finite,
  name: text(MAX_NAME_CHARS),
  operations: finite,
  /** How many numbers its optimizers train. */
  trained: finite,
});
export type PreparedStep = Of<typeof PreparedStep>;

const Steps = v.object({ steps: list(PreparedStep, MAX_STEPS_LISTED) });
const anyText = v.string("text");
const Offer = v.object({ program: anyText, weights: anyText, usage: anyText, safetensors: anyText });

export interface JobRequest {
  json: string;
  safetensors: Uint8Array<ArrayBuffer>;
}

export async function listSteps(runs: Runs): Promise<PreparedStep[]> {
  return parse(Steps, await ask(runs, "list_steps")).steps;
}

export async function requestFor(
  runs: Runs,
  { key }: PreparedStep,
  steps: number,
  title: string,
): Promise<JobRequest> {
  const { safetensors, ...texts } = parse(Offer, await ask(runs, "request_step", key, steps));
  // The program stays text, since JavaScript would write 1.0 as 1. Being one value on one line, each part can
  // neither add a field to the request nor a line to a command.
  const parts = Object.entries(texts).map(([name, part]) => {
    JSON.parse(part);
    if (!PRINTABLE.test(part)) throw new Error("The script gave a program that cannot be sent.");
    return `"${name}": ${part}`;
  });
  return {
    json: `{"title": ${inAscii(title)}, "steps": ${steps}, ${parts.join(", ")}}`,
    safetensors: fromBase64(safetensors),
  };
}

/** It names the variable TOKEN, and never holds a token. If it `needsFiles`, they are job.json and job.safetensors. */
export function commandFor({ json, safetensors }: JobRequest): { command: string; needsFiles: boolean } {
  const address = serverUrl("api/v1/submit").replaceAll("'", "%27");
  const start = `curl '${address}' --header "Authorization: Bearer $TOKEN"`;
  if (json.length + (4 / 3) * safetensors.length > MAX_COMMAND_CHARS) {
    return {
      command: `${start} --form request=@job.json --form safetensors=@job.safetensors\n`,
      needsFiles: true,
    };
  }
  const whole = `${json.slice(0, -1)}, "safetensors": "${toBase64(safetensors)}"}`;
  return { command: `${start} --data-binary @- <<'END'\n${whole}\nEND\n`, needsFiles: false };
}

function inAscii(title: string): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(title).replace(/[^ -~]/g, escaped);
}

async function ask(runs: Runs, name: string, ...numbers: number[]): Promise<unknown> {
  const ended = new Error("The run has ended. Run the script again, so that its step is there to send.");
  if (!runs.state.alive.value || runs.state.stopping.value) throw ended;
  const question = randomId();
  const subscriptions: (() => void)[] = [];
  const answering = new Promise<string>((resolve, reject) => {
    subscriptions.push(
      runs.state.alive.subscribe((alive) => alive || reject(ended)),
      runs.subscribe((event) => {
        if (event.type === "prepared" && event.question === question) resolve(event.answer);
        else if (event.type === "ended") reject(new Error("The run was stopped before it answered."));
      }),
    );
  });
  const module = '__import__("importlib").import_module("torchyard_client.browser.job_dialog")';
  runs.evaluate(`${module}.${name}(${[JSON.stringify(question), ...numbers].join()})`, true);
  try {
    const answer = JSON.parse(await answering);
    if (answer?.refusal) throw new Error(String(answer.refusal).slice(0, LIMITS.messageChars));
    return answer;
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
  }
}
