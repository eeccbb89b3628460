// Places a graph's boxes and routes its edges, with dagre.

import { Graph as DagreGraph, layout } from "@dagrejs/dagre";
import type { GraphNode } from "../../protocol/inspection.ts";

export const BOX_HEIGHT = 58;
/** Routing takes time for each rank that an edge passes. Edges beyond this many passes are drawn straight. */
const MAX_PASSES = 1500;

interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** Each box's top left corner. */
  corners: Point[];
  edges: { from: number; to: number; path: string }[];
}

export function layOut(nodes: GraphNode[], widths: number[], direction: "LR" | "TB"): Layout {
  const graph = new DagreGraph();
  graph.setGraph({
    rankdir: direction,
    nodesep: 12,
    edgesep: 8,
    ranksep: direction === "LR" ? 32 : 24,
    marginx: 12,
    marginy: 10,
  });
  widths.forEach((width, index) => {
    graph.setNode(String(index), { width, height: BOX_HEIGHT });
  });
  const links = nodes.flatMap(({ parents }, to) => [...new Set(parents)].map((from) => ({ from, to })));
  const depths = nodes.map(() => -1);
  for (const { from, to } of links.toReversed())
    depths[from] = Math.max(depths[from] ?? 0, (depths[to] ?? 0) + 1);
  const passes = ({ from, to }: (typeof links)[number]) => (depths[from] ?? 0) - (depths[to] ?? 0) - 1;
  let room = MAX_PASSES;
  for (const link of links.toSorted((one, other) => passes(one) - passes(other))) {
    room -= passes(link);
    if (room >= 0) graph.setEdge(String(link.from), String(link.to), {});
  }
  layout(graph);

  const centre = (index: number): Point => graph.node(String(index));
  const port = (index: number, side: 1 | -1): Point => {
    const { x, y } = centre(index);
    return direction === "LR"
      ? { x: x + (side * (widths[index] ?? 0)) / 2, y }
      : { x, y: y + (side * BOX_HEIGHT) / 2 };
  };
  return {
    width: graph.graph().width ?? 0,
    height: graph.graph().height ?? 0,
    corners: widths.map((width, index) => ({
      x: centre(index).x - width / 2,
      y: centre(index).y - BOX_HEIGHT / 2,
    })),
    edges: links.map(({ from, to }) => {
      const route: Point[] = graph.edge(String(from), String(to))?.points ?? [];
      const bends = route.length > 3 ? route.slice(1, -1) : [];
      return { from, to, path: curveThrough([port(from, 1), ...bends, port(to, -1)], direction) };
    }),
  };
}

/** It leaves and meets each point along the graph's direction. */
function curveThrough(points: Point[], direction: "LR" | "TB"): string {
  const parts = points.map(({ x, y }, index) => {
    const last = points[index - 1];
    if (!last) return `M${x} ${y}`;
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return direction === "LR"
      ? `C${midX} ${last.y} ${midX} ${y} ${x} ${y}`
      : `C${last.x} ${midY} ${x} ${midY} ${x} ${y}`;
  });
  return parts.join("");
}
