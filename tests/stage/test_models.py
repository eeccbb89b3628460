"""The page's stage without a page: its validator, and what it keeps of controls and charts. Node runs them."""

import json
import subprocess
from pathlib import Path

import pytest

_PROGRAM = """
import { runnerImport } from "vite";
const load = async (path) => (await runnerImport(`./src/${path}.ts`, { configFile: false })).module;
const [{ validateStageMessage }, { ControlSet }, { ChartSet, Line }, { sample, smoothed }, { axisOf }] = await Promise.all(
  ["protocol/validateStage", "stage/controls/model", "stage/charts/model", "stage/charts/sampling", "stage/charts/axis"].map(load));
const seen = {};

const drawing = (details, uses = [0]) => ({
  type: "drawing", width: 9, height: 9, numbers: new Float32Array(5 * uses.length), uses: Uint16Array.from(uses), details });
const pixels = { kind: "pixels", width: 2, height: 2, levels: new Uint8Array(4), stops: ["#000", "#fff"] };
const slider = { kind: "slider", low: 0, high: 9, step: 0, label: "a", group: "", value: 1, default: 1, signature: "s" };
const controls = (...all) => ({ type: "controls", controls: all, revision: 0 });
const scalars = (name, ...points) => ({
  type: "scalars", series: [{ name, source: "", points: Float64Array.from(points) }] });
const reading = { text: "", detail: "" };
const node = { name: "", role: "input", operation: "", expression: "", shape: "", was: "",
  value: reading, gradient: reading };
const graph = (...parents) => ({ type: "inspection", name: "", label: "", text: "", notes: [],
  view: { kind: "graph", code: "", nodes: parents.map((each) => ({ ...node, parents: each })) } });
const passes = (message) => {
  try { return Boolean(validateStageMessage(message)); }
  catch (error) { return /with an invalid/.test(error.message) ? false : error.message; }
};
seen.good = [drawing([pixels]), controls(slider), scalars("a", 0, NaN), graph([], [0])].map(passes);
seen.bad = [
  null, { type: "other" }, drawing(["red"], Array(10_001).fill(0)), { ...drawing(["red"]), numbers: [0, 0, 0, 0, 0] },
  drawing([pixels], [0, 0]), drawing([{ ...pixels, width: 3 }]), drawing([{ ...pixels, stops: ["url(x)"] }]),
  drawing([{ kind: "path", color: "", xy: new Float32Array(200_002) }]),
  controls(slider, slider), controls({ ...slider, log: true }), controls({ ...slider, value: {} }),
  controls({ ...slider, label: "a".repeat(201) }), scalars("a", NaN, 0), scalars("a", 0), scalars(1, 0, 0),
  graph([1], [0]), graph(), graph(...Array(401).fill([])),
].map(passes);

const set = new ControlSet(() => {});
set.preset({ a: "4", later: "x" });
seen.opening = set.opening().map(({ label, value, signature }) => [label, value, signature]);
set.receive({ ...controls({ ...slider, value: 4 }), revision: 2 });
set.choose(set.all.value[0], 7);
set.receive({ ...controls({ ...slider, value: 4 }), revision: 2 });
seen.whileUnheard = set.values();
set.reset();
set.receive({ ...controls({ ...slider, signature: "edited" }), revision: 3 });
seen.afterEdit = set.values();

seen.warnings = [];
const charts = new ChartSet((text) => seen.warnings.push(text));
for (let run = 0; run < 8; run++) {
  charts.reset();
  charts.receive(scalars("loss/train", 0, 1, 1, 1, 0, 2));
}
seen.lines = charts.shown.value[0].lines.map(({ run, restart, isCurrent }) => [run, restart, isCurrent]);
for (let name = 0; name < 300; name++) charts.receive(scalars(String(name), 0, 0));
seen.charts = charts.shown.value.length;

const line = new Line("", "", 1, 0);
const odd = { 123457: 50, 654321: -50, 900001: NaN };
for (let step = 0; step < 1e6; step++) line.add(step, odd[step] ?? Math.sin(step));
const { samples: [steps, values], faults } = sample(line, line.values, [0, 1e6], 500, -Infinity);
seen.sampled = [steps.length, steps[values.indexOf(50)], steps[values.indexOf(-50)], faults.map(({ step }) => step)];
const short = new Line("", "", 1, 0);
[1, 4, Infinity, 10].forEach((value, step) => { short.add(step, value); smoothed(short, 0.5); });
seen.smoothed = Array.from(smoothed(short, 0.5).subarray(0, 4), String);
seen.ticks = [[0.13, 0.92, false], [-1.7e308, 1.7e308, false], [1e-30, 1e300, true], [0, 0, false]].map(
  (range) => axisOf(...range, 4).ticks.map(({ text }) => text).join(" "));
console.log(JSON.stringify(seen));
"""


@pytest.fixture(scope="module")
def seen():
    web = Path(__file__).parents[2] / "web"
    done = subprocess.run(
        ["node", "--input-type=module"], input=_PROGRAM, cwd=web, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_validator_refuses_what_is_malformed_too_large_or_too_dear_to_show(seen):
    assert (seen["good"], seen["bad"]) == ([True] * 4, [False] * 18)


def test_control_values_can_be_preset_and_read_and_an_old_echo_does_not_undo_one(seen):
    assert seen["opening"] == [["a", "4", None], ["later", "x", None]]
    assert (seen["whileUnheard"], seen["afterEdit"]) == ({"a": 7, "later": "x"}, {"later": "x"})


def test_a_step_that_goes_back_starts_a_line_and_what_is_kept_is_bounded(seen):
    earlier = [[6, 0], [6, 1], [7, 0], [7, 1], [8, 0]]
    assert seen["lines"] == [*([*line, False] for line in earlier), [8, 1, True]]
    assert (seen["charts"], len(seen["warnings"])) == (200, 1)


def test_a_million_points_become_two_a_column_with_every_spike_and_fault(seen):
    assert seen["sampled"] == [1000, 123_457, 654_321, [900_001]]


def test_smoothing_is_a_debiased_average_and_axes_cope_with_any_range(seen):
    assert seen["smoothed"] == ["1", "3", "Infinity", "7"]
    assert seen["ticks"] == ["0.2 0.4 0.6 0.8", "-1e308 0 1e308", "1 1e83 1e166 1e249", "-1 -0.5 0 0.5 1"]
