// Keeps a copy of a session up to date, as "Incremental sync" in docs/projection.md says to.

import type { Session } from "./generated.ts";

interface Row {
  order: number;
  occurredAtMs?: number;
}

const compare = (a: Row, b: Row): number => (a.occurredAtMs ?? 0) - (b.occurredAtMs ?? 0) || a.order - b.order;

/** One list of a session. It returns copies, so neither it nor the user changes what the other has. */
class List<T extends Row> {
  #rows: T[] = [];
  #shown: T[] = [];
  #byOrder: T[] = [];

  merge(changed: T[]): T[] {
    if (changed.length === 0) return this.#shown;
    const rows = this.#rows;
    // Each is found while the list is still in order.
    const places = changed.map(({ order }) => this.#byOrder[order] && this.#find(this.#byOrder[order]));
    let isSorted = true;
    for (const [index, row] of changed.entries()) {
      const old = this.#byOrder[row.order];
      const at = old ? places[index] : rows.length;
      isSorted &&= old ? compare(old, row) === 0 : at === 0 || compare(rows[at - 1], row) < 0;
      rows[at] = this.#byOrder[row.order] = row;
    }
    if (!isSorted) rows.sort(compare);
    return (this.#shown = rows.slice());
  }

  #find(row: T): number {
    let [low, high] = [0, this.#rows.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (compare(this.#rows[middle], row) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

export class Mirror {
  session?: Session;
  #threads = new List<Session["threads"][number]>();
  #turns = new List<Session["turns"][number]>();
  #messages = new List<Session["messages"][number]>();
  #approvals = new List<Session["approvals"][number]>();

  merge(changes: Session): void {
    if (changes.version === this.session?.version) return;
    this.session = {
      ...changes,
      threads: this.#threads.merge(changes.threads),
      turns: this.#turns.merge(changes.turns),
      messages: this.#messages.merge(changes.messages),
      approvals: this.#approvals.merge(changes.approvals),
    };
  }
}
