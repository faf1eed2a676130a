// What codex-acp asks of the user.

import {
  CreateElicitationRequest,
  type CreateElicitationResponse,
  ElicitationPropertySchema,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  RequestPermissionSubject,
} from "@agentclientprotocol/sdk/experimental/v2/unstable";
import type { Tools } from "./tools.ts";

interface Card {
  kind: "permission" | "form";
  sessionId: unknown;
  text: string;
  /** Presses a button. It returns "cancel" if the card's only way to say no stops the turn. */
  answer(isYes: boolean): "cancel" | undefined;
  dismiss(): void;
}

export class Cards {
  readonly #open = new Set<Card>();

  /** Oldest first. */
  of(sessionIds: string[]): Card[] {
    return [...this.#open].filter((card) => sessionIds.some((id) => id === card.sessionId));
  }

  askPermission({ sessionId, options, title, description, subject }: RequestPermissionRequest, tools: Tools, withdrawn: AbortSignal): Promise<RequestPermissionResponse> {
    const { promise, resolve } = Promise.withResolvers<RequestPermissionResponse>();
    const answer = (isYes: boolean): "cancel" | undefined => {
      const offered = options.filter(({ kind }) => kind === (isYes ? "allow_once" : "reject_once"));
      const option = offered.find(({ optionId }) => optionId !== "cancel") ?? offered.at(0);
      if (!option) throw new Error("the card has no such button");
      resolve({ outcome: { outcome: "selected", optionId: option.optionId } });
      return option.optionId === "cancel" ? "cancel" : undefined;
    };
    const dismiss = (): void => resolve({ outcome: { outcome: "cancelled" } });
    const command = subject && RequestPermissionSubject.isCommand(subject) ? subject.command : "";
    const call = subject && RequestPermissionSubject.isToolCall(subject) ? tools.describe(subject.toolCall) : "";
    const text = [title, description, command, call].join("\n");
    return this.#show({ kind: "permission", sessionId, text, answer, dismiss }, promise, withdrawn);
  }

  askForm(request: CreateElicitationRequest, withdrawn: AbortSignal): Promise<CreateElicitationResponse> {
    const { promise, resolve } = Promise.withResolvers<CreateElicitationResponse>();
    const answer = (isYes: boolean): undefined => {
      resolve(isYes ? { action: "accept", content: fillIn(request) } : { action: "decline" });
    };
    const dismiss = (): void => resolve({ action: "cancel" });
    const sessionId = "sessionId" in request ? request.sessionId : undefined;
    const fields = CreateElicitationRequest.isForm(request) ? Object.values(request.requestedSchema.properties) : [];
    const text = [request.message, ...fields.flatMap((field) => [field.title, field.description])].join("\n");
    return this.#show({ kind: "form", sessionId, text, answer, dismiss }, promise, withdrawn);
  }

  /** A card stands until it is answered, or codex-acp cancels its request. */
  async #show<T>(card: Card, response: Promise<T>, withdrawn: AbortSignal): Promise<T> {
    this.#open.add(card);
    if (withdrawn.aborted) card.dismiss();
    withdrawn.addEventListener("abort", card.dismiss);
    try {
      return await response;
    } finally {
      this.#open.delete(card);
    }
  }
}

/** Gives each required field of a form its first choice, or any value of its type. */
function fillIn(request: CreateElicitationRequest): Record<string, string | number | boolean> {
  if (!CreateElicitationRequest.isForm(request)) return {};
  const { properties, required } = request.requestedSchema;
  return Object.fromEntries((required ?? []).map((name) => [name, anyValue(properties[name])]));
}

function anyValue(field: ElicitationPropertySchema): string | number | boolean {
  if (ElicitationPropertySchema.isString(field)) return field.oneOf?.[0]?.const ?? field.enum?.[0] ?? "yes";
  return ElicitationPropertySchema.isBoolean(field) ? true : 1;
}
