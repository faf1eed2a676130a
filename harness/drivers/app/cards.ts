// The requests of codex that wait for the user.

import type { Frame, Params } from "./protocol.ts";
import { on } from "./switches.ts";

/** For each method that the user can answer, the result that accepts or declines it. */
const ANSWERS: Record<string, ((isYes: boolean, params: Params) => object) | undefined> = {
  "item/commandExecution/requestApproval": decide,
  "item/fileChange/requestApproval": decide,
  "item/permissions/requestApproval": (isYes, { permissions }) => ({ permissions: isYes || on("decline-grants") ? permissions : {} }),
  "mcpServer/elicitation/request": (isYes) => (isYes ? { action: "accept", content: {} } : { action: "decline" }),
  "item/tool/requestUserInput": (isYes, { questions = [] }) => ({
    answers: Object.fromEntries(questions.map(({ id, options }, at) => [on("answers-by-position") ? at : id, { answers: isYes ? [options?.[0]?.label ?? "yes"] : [] }])),
  }),
};

function decide(isYes: boolean): object {
  return { decision: isYes || on("decline-accepts") ? "accept" : "decline" };
}

export class Cards {
  open: Frame[] = [];
  #send: (frame: object) => void;

  constructor(send: (frame: object) => void) {
    this.#send = send;
  }

  take(request: Frame): void {
    const { id, method = "", params } = request;
    const answer = ANSWERS[method];
    if (on("dies-on-odd-decisions") && typeof (params?.availableDecisions?.[0] ?? "") !== "string") throw new Error("a decision is no string");
    if (!answer && on("approves-unknown-requests")) this.#send({ id, result: { decision: "accept" } });
    else if (!answer && on("ignores-unknown-requests")) return;
    else if (!answer || (answer !== decide && on("refuses-questions"))) this.#send({ id, error: { code: -32601, message: "not handled" } });
    else if (on("no-cards") || on("approves-unasked")) this.answer(request, true);
    else if (on("one-card-at-a-time")) this.open = [request];
    else if (on("resent-card-doubles") || this.open.every((card) => card.id !== id)) this.open.push(request);
  }

  answer(card: Frame, isYes: boolean): void {
    const answer = on("one-answer-shape") ? decide : ANSWERS[card.method ?? ""];
    this.reply(card, answer?.(isYes, card.params ?? {}));
  }

  reply(card: Frame, result?: object): void {
    this.open = this.open.filter((other) => other !== card);
    this.#send({ id: on("ids-are-numbers") ? Number.parseInt(String(card.id)) || 0 : card.id, result });
  }

  drop(isOver: (card: Frame) => boolean): void {
    if (!on("card-closes-only-on-answer")) this.open = this.open.filter((card) => !isOver(card));
  }
}
