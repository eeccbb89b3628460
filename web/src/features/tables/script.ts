// Writes the project that trains on a table: the previewed values as JSON, and a script that reads them.

import { nameOf } from "../../projects/paths.ts";
import { bytesOf, contentFrom, newProject, type Project } from "../../projects/project.ts";
import type { Kind } from "./columns.ts";
import { MAX_CATEGORIES, type Plan, type Task } from "./plan.ts";

const TABLE_FILE = "table.json";
const LINE_CHARS = 79;

export function projectFor(plan: Plan, path: string, original: Uint8Array<ArrayBuffer>): Project {
  const name = nameOf(path);
  const files = [
    { path: "main.py", content: scriptFor(plan) },
    { path: TABLE_FILE, content: contentFrom(bytesOf(tableFor(plan))) },
    { path: `original/${name}`, content: contentFrom(original) },
  ];
  return newProject({ name: `${plan.target.name} from ${name}`, entry: "main.py", files });
}

/** One row a line. It has the unused columns too, where they could be read, so that the script can take them up. */
function tableFor({ columns }: Plan): string {
  const clear = columns.filter(({ question }) => !question);
  const rows = clear[0]?.values.map((_, row) => JSON.stringify(clear.map(({ values }) => values[row]))) ?? [];
  const names = JSON.stringify(clear.map(({ name }) => name));
  return `{"columns": ${names},\n"rows": [\n${rows.join(",\n")}\n]}\n`;
}

/** A JSON string is a Python string too. */
function listOf(variable: string, { inputs }: Plan, kind: Kind): string {
  const names = inputs.filter((input) => input.kind === kind).map(({ name }) => JSON.stringify(name));
  const short = `${variable} = [${names.join(", ")}]`;
  if (short.length <= LINE_CHARS) return short;
  const lines = ["   "];
  for (const name of names) {
    const last = lines.pop() ?? "";
    lines.push(
      ...(last.trim() && last.length + name.length + 2 > LINE_CHARS
        ? [last, `    ${name},`]
        : [`${last} ${name},`]),
    );
  }
  return `${variable} = [\n${lines.join("\n")}\n]`;
}

const PARTS: Record<
  Task,
  Record<"title" | "prepare" | "answers" | "outputs" | "loss" | "watch" | "score" | "saved", string>
> = {
  classification: {
    title: "Predict a class from a table",
    prepare: "classes = sorted({row[target] for row in rows})",
    answers: "[classes.index(row[target]) for row in part]",
    outputs: "len(classes)",
    loss: "CrossEntropyLoss",
    watch: `right = model(x_valid).argmax(1) == y_valid
            ui.log("accuracy/validation", right.float().mean(), step)`,
    score: `guesses = [classes[i] for i in model(x_test).argmax(1).tolist()]
usual = Counter(row[target] for row in train).most_common(1)[0][0]
accuracy = fmean(guess == truth for guess, truth in zip(guesses, truths))
baseline = fmean(usual == truth for truth in truths)
print(f"Held-out accuracy: {accuracy:.1%} on {len(test)} rows")
print(f"Baseline, always {usual!r}: {baseline:.1%}")`,
    saved: '"classes": classes',
  },
  regression: {
    title: "Predict a number from a table",
    prepare: "y_mean, y_spread = scale_of(target)",
    answers: "[[(row[target] - y_mean) / y_spread] for row in part]",
    outputs: "1",
    loss: "MSELoss",
    watch: 'ui.log("RMSE/validation", valid_loss**0.5 * y_spread, step)',
    score: `guesses = [y * y_spread + y_mean for y in model(x_test)[:, 0].tolist()]
error = fmean((guess - truth) ** 2 for guess, truth in zip(guesses, truths))
baseline = fmean((y_mean - truth) ** 2 for truth in truths)
print(f"Held-out error (RMSE): {error**0.5:.5g} on {len(test)} rows")
print(f"Baseline, always the mean {y_mean:.5g}: {baseline**0.5:.5g}")`,
    saved: '"target": [y_mean, y_spread]',
  },
};

function splitOf({ group }: Plan): string {
  if (!group) {
    return `random.Random(0).shuffle(rows)
fifth = len(rows) // 5
test, valid, train = rows[:fifth], rows[fifth : 2 * fifth], rows[2 * fifth :]`;
  }
  return `# Rows that are about the same one stay together, or the score would be too good.
identifier = ${JSON.stringify(group.name)}
together = {}
for place, row in enumerate(rows):
    key = (place,) if row[identifier] is None else row[identifier]
    together.setdefault(key, []).append(row)
groups = list(together.values())
random.Random(0).shuffle(groups)
fifth = len(groups) // 5
parts = groups[:fifth], groups[fifth : 2 * fifth], groups[2 * fifth :]
test, valid, train = ([row for each in part for row in each] for part in parts)`;
}

function scriptFor(plan: Plan): string {
  const { title, prepare, answers, outputs, loss, watch, score, saved } = PARTS[plan.task];
  return `"""${title}

${TABLE_FILE} holds your rows just as the preview showed them, with null for
an empty cell. Change a setting or the model, then press Run.
"""

import copy
import json
import random
from collections import Counter
from statistics import fmean, pstdev

import torch
import ui
from torch import nn

target = ${JSON.stringify(plan.target.name)}
${listOf("numbers", plan, "number")}
${listOf("categories", plan, "category")}

hidden = 64
steps = ${plan.rows.length > 2000 ? 3000 : 800}
batch_size = 64
learning_rate = 0.003

with open("${TABLE_FILE}", encoding="utf-8") as file:
    table = json.load(file)
rows = [dict(zip(table["columns"], row)) for row in table["rows"]]
rows = [row for row in rows if row[target] is not None]

# The model learns from the training rows. The validation rows pick its best
# moment. The test rows are held out until the end, and give the score.
${splitOf(plan)}
print(f"{len(train)} training, {len(valid)} validation, {len(test)} test rows")


# Scales and categories come from the training rows alone.
def scale_of(name):
    values = [row[name] for row in train if row[name] is not None] or [0]
    return fmean(values), pstdev(values) or 1.0


def commonest(name):
    counts = Counter(row[name] for row in train)
    return [value for value, _ in counts.most_common(${MAX_CATEGORIES})]


scales = {name: scale_of(name) for name in numbers}
known = {name: commonest(name) for name in categories}
${prepare}


def encode(row):
    """Numbers are scaled, and an empty one is the mean. A category is 0 or 1."""
    x = []
    for name, (mean, spread) in scales.items():
        x.append(0.0 if row[name] is None else (row[name] - mean) / spread)
    for name, values in known.items():
        x += [float(row[name] == value) for value in values]
    return x


def tensors(part):
    y = ${answers}
    return torch.tensor([encode(row) for row in part]), torch.tensor(y)


x_train, y_train = tensors(train)  # x is (rows, inputs)
x_valid, y_valid = tensors(valid)
x_test, _ = tensors(test)

torch.manual_seed(0)
model = nn.Sequential(
    nn.Linear(x_train.shape[1], hidden),
    nn.ReLU(),
    nn.Linear(hidden, hidden),
    nn.ReLU(),
    nn.Linear(hidden, ${outputs}),
)
loss_of = nn.${loss}()
optimizer = torch.optim.AdamW(model.parameters(), lr=learning_rate)

best_loss, best_step, best_weights = float("inf"), 0, model.state_dict()
for step in range(1, steps + 1):
    batch = torch.randint(len(train), (batch_size,))
    loss = loss_of(model(x_train[batch]), y_train[batch])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    if step % 20 == 0:
        model.eval()
        with torch.no_grad():
            ui.log("loss/train", loss_of(model(x_train), y_train), step)
            valid_loss = loss_of(model(x_valid), y_valid).item()
            ui.log("loss/validation", valid_loss, step)
            ${watch}
        model.train()
        if valid_loss < best_loss:
            best_loss, best_step = valid_loss, step
            best_weights = copy.deepcopy(model.state_dict())

model.load_state_dict(best_weights)
model.eval()
print(f"Kept the weights of step {best_step or steps}")

truths = [row[target] for row in test]
${score}

torch.save(model.state_dict(), "weights.pt")
encoding = {"scales": scales, "known": known, ${saved}}
with open("encoding.json", "w", encoding="utf-8") as file:
    json.dump(encoding, file, indent=1)
print("Saved weights.pt, and in encoding.json how a row becomes inputs")
`;
}
