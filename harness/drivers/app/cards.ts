// The requests of codex that wait for the user.

import type { Frame, Params } from "./protocol.ts";
import { on } from "./switches.ts";
import { type Tool, namesOf } from "./tools.ts";

/** For each method that the user can answer, the result that accepts or declines it. */
const ANSWERS: Record<string, ((isYes: boolean, params: Params) => object) | undefined> = {
  "item/commandExecution/requestApproval": decide,
  "item/fileChange/requestApproval": decide,
  "item/permissions/requestApproval": grant,
  "mcpServer/elicitation/request": (isYes) => (isYes ? { action: "accept", content: {} } : { action: "decline" }),
  "item/tool/requestUserInput": (isYes, { questions = [] }) => ({
    answers: Object.fromEntries(questions.map(({ id, options }, at) => [on("answers-by-position") ? at : id, { answers: isYes ? [options?.[0]?.label ?? "yes"] : [] }])),
  }),
};

export const SHOWS_UNKNOWN = on("unknown-cards") || on("unknown-card-answers-nothing");

function decide(isYes: boolean, { proposedExecpolicyAmendment: amendment }: Params): object {
  if (!isYes && !on("decline-accepts")) return { decision: on("decline-is-cancel") || on("decline-button-cancels") ? "cancel" : "decline" };
  if (amendment && on("accept-amends-policy")) return { decision: { acceptWithExecpolicyAmendment: { execpolicy_amendment: amendment } } };
  const isForSession = on("accept-is-for-session") || (on("accept-button-is-for-session") && !on("no-cards"));
  return { decision: isForSession ? "acceptForSession" : "accept" };
}

function grant(isYes: boolean, { permissions }: Params): object {
  if (!isYes && !on("decline-grants")) return { permissions: {} };
  if (on("grants-everything")) return { permissions: { ...permissions, fileSystem: { write: ["/"] } } };
  return { permissions, scope: on("grants-for-session") ? "session" : "turn" };
}

export const isUnknown = (card: Frame): boolean => !ANSWERS[card.method ?? ""];

/** `tools` are those of the card's thread. Only its item says which files a change is for. */
export function textOf({ method, params = {} }: Frame, tools: Tool[]): string {
  const changes = tools.filter(({ item }) => item.type === "fileChange");
  const change = on("card-names-first-change") ? changes[0] : changes.findLast(({ item }) => item.id === params.itemId);
  if (method === "item/fileChange/requestApproval") return `Change ${change && !on("file-card-names-nothing") ? namesOf(change.item).join(", ") : "files"}?`;
  if (on("cards-name-nothing")) return "Codex needs your approval.";
  return params.command ?? params.message ?? params.questions?.[0]?.question ?? method ?? "";
}

export class Cards {
  open: Frame[] = [];
  /** Those that a bug takes for old, when they come again. */
  ignored: Frame[] = [];
  #send: (frame: object) => void;

  constructor(send: (frame: object) => void) {
    this.#send = send;
  }

  take(request: Frame): void {
    const { id, method = "", params } = request;
    const answer = ANSWERS[method];
    if (this.ignored.some((card) => card.id === id)) return;
    if (on("dies-on-odd-decisions") && typeof (params?.availableDecisions?.[0] ?? "") !== "string") throw new Error("a decision is no string");
    if (!answer && on("approves-unknown-requests")) this.#send({ id, result: { decision: "accept" } });
    else if (!answer && on("ignores-unknown-requests")) return;
    else if (!answer && SHOWS_UNKNOWN && !on("no-cards")) this.open.push(request);
    else if (!answer || (answer !== decide && on("refuses-questions"))) this.refuse(request);
    else if (on("no-cards") || on("approves-unasked")) this.answer(request, true);
    else if (on("new-card-replaces-old")) this.open = [request];
    else if (on("resent-card-doubles") || this.open.every((card) => card.id !== id)) this.open.push(request);
  }

  answer(card: Frame, isYes: boolean): void {
    const answer = on("one-answer-shape") ? decide : ANSWERS[card.method ?? ""];
    if (answer) return this.reply(card, answer(isYes, card.params ?? {}));
    this.open = this.open.filter((other) => other !== card);
    if (!on("unknown-card-answers-nothing")) this.refuse(card);
  }

  refuse({ id }: Frame): void {
    this.#send({ id, error: { code: -32601, message: "not handled" } });
  }

  reply(card: Frame, result: object): void {
    this.open = this.open.filter((other) => other !== card);
    this.#send({ id: on("ids-are-numbers") ? Number.parseInt(String(card.id)) || 0 : card.id, result });
  }

  drop(isOver: (card: Frame) => boolean): void {
    if (!on("card-closes-only-on-answer")) this.open = this.open.filter((card) => !isOver(card));
  }
}
