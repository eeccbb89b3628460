import { signal } from "@preact/signals";

/** There is at most one notice on a subject. The subject decides what its banner offers to do. */
export interface Notice {
  subject:
    | "token"
    | "stale"
    | "server"
    | "device"
    | "storage"
    | "workspace"
    | "output"
    | "fetched"
    | "merged"
    | "move"
    | "runs"
    | "unsent"
    | "restored"
    | "refused";
  text: string;
}

export class Notices {
  readonly all = signal<readonly Notice[]>([]);

  show(subject: Notice["subject"], text: string): void {
    this.dismiss(subject);
    this.all.value = [...this.all.value, { subject, text }];
  }

  dismiss(...subjects: Notice["subject"][]): void {
    this.all.value = this.all.value.filter(({ subject }) => !subjects.includes(subject));
  }
}
