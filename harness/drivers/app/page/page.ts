// Draws the chat, and takes the user's keys and clicks.

import type { ApprovalRow } from "codex-projection";
import { Chat } from "./chat.ts";

const byId = (id: string): HTMLElement => document.getElementById(id)!;
const input = document.querySelector("textarea")!;
let isStale = false;

const chat = new Chat(new URL(location.href).searchParams.get("thread") ?? undefined, () => {
  if (!isStale) setTimeout(draw);
  isStale = true;
});

function element(tag: string, className: string, textContent: string): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function cardOf(request: ApprovalRow): HTMLElement {
  const button = (decision: "accept" | "decline", label: string): HTMLElement => Object.assign(element("button", decision, label), { onclick: () => chat.answer(request, decision) });
  const card = element("div", "card", request.subject.join("\n") || "Codex asks for permission.");
  card.append(button("accept", "Allow"), button("decline", "Deny"));
  return card;
}

function draw(): void {
  isStale = false;
  const { busy, messages = [], children = [], error } = chat.view;
  const rows = messages.filter(({ role }) => ["user", "agent", "plan"].includes(role));
  byId("transcript").replaceChildren(...rows.map(({ role, text }) => element("div", `message ${role === "user" ? role : "agent"}`, text)));
  byId("children").replaceChildren(...children.map((child) => element("div", "child", `Sub-agent: ${child.text ?? "…"}`)));
  byId("cards").replaceChildren(...chat.cards.map(cardOf));
  byId("error").textContent = error ?? "";
  byId("stop").hidden = !busy;
  byId("reconnect").hidden = !chat.isLost;
  if (chat.thread) history.replaceState(null, "", `?thread=${chat.thread}`);
}

byId("stop").onclick = () => chat.stop();
byId("reconnect").onclick = () => chat.reconnect();
input.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  chat.send(input.value);
  input.value = "";
};
