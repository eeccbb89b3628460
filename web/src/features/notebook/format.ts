// Reads and writes .ipynb files. Whatever is not edited here (outputs, metadata, attachments) is carried along.

import { type Form, formOf, inForm, withoutForm } from "../../editor/form.ts";
import { randomId } from "../../lib/ids.ts";
import type { HeldContent } from "../../protocol/sandbox.ts";

export const MAX_CELLS = 1000;

type Json = Record<string, unknown>;
type Lines = string | string[];

export interface NotebookCell extends Json {
  cell_type: string;
  source?: Lines;
}

export interface NotebookFile {
  top: Json;
  cells: readonly NotebookCell[];
  form: Form;
  indent: string;
  ending: string;
}

type SavedOutput = { text: string } | { png: string };

const EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n';

/** Throws an error that says what is wrong with the file. An empty file is a new notebook. */
export function readNotebook(content: HeldContent): NotebookFile {
  const whole = (typeof content === "string" ? content : decode(content)) || EMPTY;
  const text = withoutForm(whole);
  let top: Json | null;
  try {
    top = JSON.parse(text, keepSpelling);
  } catch (error) {
    throw new Error(`It is not JSON: ${(error as Error).message}.`);
  }
  if (top?.worksheets) throw new Error("It has a format from before 2015. Save it again with Jupyter.");
  if (!top || !Array.isArray(top.cells)) throw new Error("It has no cells.");
  if (top.cells.length > MAX_CELLS)
    throw new Error(`It has more than ${MAX_CELLS} cells. It can still be run.`);
  const damaged = top.cells.findIndex(
    (cell) => typeof cell?.cell_type !== "string" || !isLines(cell.source ?? ""),
  );
  if (damaged >= 0)
    throw new Error(`Cell ${damaged + 1} is damaged: it lacks a type, or its source is not text.`);
  const indent = /^\s*\{\n([ \t]*)/.exec(text)?.[1] ?? "";
  return { top, cells: top.cells, form: formOf(whole), indent, ending: text.endsWith("\n") ? "\n" : "" };
}

export function writeNotebook({ top, cells, form, indent, ending }: NotebookFile): string {
  return inForm(JSON.stringify({ ...top, cells }, null, indent) + ending, form);
}

export function sourceOf({ source = "" }: NotebookCell): string {
  return joined(source);
}

export function withSource(cell: NotebookCell, text: string): NotebookCell {
  return { ...cell, source: typeof cell.source === "string" ? text : (text.match(/[^\n]*\n|[^\n]+/g) ?? []) };
}

export function newCell({ top }: NotebookFile, type: "code" | "markdown"): NotebookCell {
  const id = Number(top.nbformat_minor) >= 5 ? { id: randomId().slice(0, 8) } : {};
  return type === "code"
    ? { cell_type: type, execution_count: null, ...id, metadata: {}, outputs: [], source: [] }
    : { cell_type: type, ...id, metadata: {}, source: [] };
}

/** The text and the PNG pictures among a cell's saved outputs. HTML and scripts are kept, and never shown. */
export function savedOutputs({ outputs }: NotebookCell): SavedOutput[] {
  return (Array.isArray(outputs) ? outputs : []).flatMap((output): SavedOutput[] => {
    const png = output?.data?.["image/png"];
    if (isLines(png)) return [{ png: joined(png).replace(/[^A-Za-z0-9+/=]/g, "") }];
    const text =
      output?.text ?? output?.data?.["text/plain"] ?? (output?.ename && `${output.ename}: ${output.evalue}`);
    return isLines(text) ? [{ text: joined(text) }] : [];
  });
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error("It is not UTF-8 text. Save it again with Jupyter.");
  }
}

/** JavaScript would write 1.0 as 1, and round a long integer. */
function keepSpelling(_key: string, value: unknown, context?: { source?: string }): unknown {
  const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
  const source = context?.source;
  return typeof value === "number" && source && source !== String(value) && rawJSON ? rawJSON(source) : value;
}

function isLines(value: unknown): value is Lines {
  return [value].flat().every((line) => typeof line === "string");
}

function joined(lines: Lines): string {
  return typeof lines === "string" ? lines : lines.join("");
}
