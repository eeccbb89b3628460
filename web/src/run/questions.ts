// Questions that the kernel answers between executions, without running any of the user's code.

import type { Answer, Question } from "../protocol/cells.ts";
import type { ToSandbox } from "../protocol/sandbox.ts";

export class Questions {
  private readonly open = new Map<number, (answer: Answer | null) => void>();
  private lastId = 0;

  ask(question: Question, post: (message: ToSandbox) => void): Promise<Answer | null> {
    const id = ++this.lastId;
    post({ type: "ask", question: { ...question, id } });
    return new Promise((resolve) => this.open.set(id, resolve));
  }

  receive(answer: Answer): void {
    this.open.get(answer.id)?.(answer);
    this.open.delete(answer.id);
  }

  /** No answer will come. */
  abandon(): void {
    for (const resolve of this.open.values()) resolve(null);
    this.open.clear();
  }
}
