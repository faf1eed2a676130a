// What the buttons for a whole chat do: list, archive, fork, undo and review.

import type { App } from "./app.ts";
import { HISTORY_PARAMS, historyAfter } from "./history.ts";
import { on } from "./switches.ts";
import type { Thread } from "./thread.ts";

export class Menu {
  #app: App;
  /** What a bug has shown before. */
  #listed: string[] = [];
  #archived: string[] = [];

  constructor(app: App) {
    this.#app = app;
  }

  async list(): Promise<string[]> {
    const { data = [] } = await this.#app.call("thread/list", {});
    const threads = [...data.map(({ id }) => id), ...(on("list-keeps-archived") ? this.#archived : [])];
    this.#listed = on("list-adds-up") ? [...this.#listed, ...threads] : threads;
    return this.#listed;
  }

  async archive(chat: Thread, latest: Thread): Promise<void> {
    this.#archived.push(chat.id);
    if (!on("archives-only-locally")) await this.#app.call("thread/archive", { threadId: (on("archives-latest-chat") ? latest : chat).id });
  }

  async fork(chat: Thread, copy: Thread): Promise<void> {
    copy.isWaiting = true;
    await this.#app.load(chat);
    const forked = await this.#app.call("thread/fork", { threadId: chat.id, ...HISTORY_PARAMS });
    const id = forked.thread?.id ?? "";
    const turns = await historyAfter(this.#app.call, id, forked);
    this.#app.takeOver(copy, on("fork-keeps-the-id") ? chat.id : id);
    copy.isPaginated = chat.isPaginated;
    copy.isWaiting = false;
    if (!on("fork-starts-empty")) copy.merge(turns);
    if (on("fork-shares-rows")) copy.rows = chat.rows;
  }

  async undo(chat: Thread): Promise<void> {
    const turns = chat.turns.slice(on("undoes-two-turns") ? -2 : -1);
    const threadId = chat.id;
    await this.#app.load(chat);
    if (!on("undoes-only-locally")) {
      await (chat.isPaginated ? this.#app.call("thread/revert", { threadId, beforeTurnId: turns[0] }) : this.#app.call("thread/rollback", { threadId, numTurns: turns.length }));
    }
    for (const turn of turns) chat.undo(turn);
  }

  async review(chat: Thread, text: string): Promise<void> {
    chat.isWaiting = true;
    await this.#app.load(chat);
    const instructions = on("review-drops-instructions") ? "Review the changes." : text;
    await this.#app.call("review/start", { threadId: chat.id, target: { type: "custom", instructions } });
  }
}
