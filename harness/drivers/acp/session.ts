// What an editor shows of one session. It follows from the updates of ACP v2, and from nothing else.

import { ContentBlock, PlanUpdateContent, SessionUpdate, type StateUpdate } from "@agentclientprotocol/sdk/experimental/v2/unstable";
import { Tools } from "./tools.ts";

export interface Message {
  role: "user" | "agent" | "plan";
  text: string;
}

const OUTCOMES: Record<string, string | undefined> = { end_turn: "completed", cancelled: "interrupted" };

export class Session {
  busy = false;
  outcome: string | null = null;
  error: string | null = null;
  steps: { text: string; done: boolean }[] = [];
  readonly tools = new Tools();
  readonly children = new Set<string>();
  /** By id, in the order in which they first came. */
  readonly messages = new Map<string, Message>();

  apply(update: SessionUpdate): void {
    if (SessionUpdate.isUserMessageChunk(update)) this.#append(update.messageId, "user", update.content);
    if (SessionUpdate.isAgentMessageChunk(update)) this.#append(update.messageId, "agent", update.content);
    if (SessionUpdate.isUserMessage(update)) this.#replace(update.messageId, "user", update.content);
    if (SessionUpdate.isAgentMessage(update)) this.#replace(update.messageId, "agent", update.content);
    if (SessionUpdate.isPlanUpdate(update) && PlanUpdateContent.isMarkdown(update.plan)) {
      this.messages.set(update.plan.planId, { role: "plan", text: update.plan.content });
    }
    if (SessionUpdate.isPlanUpdate(update) && PlanUpdateContent.isItems(update.plan)) {
      this.steps = update.plan.entries.map(({ content, status }) => ({ text: content, done: status === "completed" }));
    }
    this.tools.apply(update);
    if (SessionUpdate.isPlanRemoved(update)) this.messages.delete(update.planId);
    if (SessionUpdate.isStateUpdate(update)) this.setState(update);
    if (SessionUpdate.isSubagentUpdate(update)) this.children.add(update.sessionId);
  }

  setState(update: StateUpdate): void {
    const wasBusy = this.busy;
    this.busy = update.state === "running" || update.state === "requires_action";
    // The plan and the error that are shown are the latest turn's.
    if (this.busy && !wasBusy) [this.steps, this.error] = [[], null];
    if ("error" in update) this.error = (update.error as { message: string } | null)?.message ?? null;
    if ("stopReason" in update && typeof update.stopReason === "string") {
      this.outcome = OUTCOMES[update.stopReason] ?? "failed";
    }
  }

  #append(id: string, role: Message["role"], block: ContentBlock): void {
    const before = this.messages.get(id)?.text ?? "";
    this.messages.set(id, { role, text: before + textOf(block) });
  }

  /** Content that is left out stays as it is, and null clears it. */
  #replace(id: string, role: Message["role"], content: ContentBlock[] | null | undefined): void {
    if (content === undefined && this.messages.has(id)) return;
    this.messages.set(id, { role, text: (content ?? []).map(textOf).join("") });
  }
}

function textOf(block: ContentBlock): string {
  return ContentBlock.isText(block) ? block.text : "";
}
