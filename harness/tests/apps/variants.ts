// The correct apps that are tried: every variation is in one small group, and in one large mixture.

import { variations } from "../../drivers/app/switches.ts";

const GROUPS = 8;
const SPARING = [
  ..."history-in-pages resumes-when-it-must never-resends reply-only no-cards no-streaming refuses-questions process-per-turn".split(" "),
  ..."no-outcome puts-off-actions restarts-at-deadline listens newest-card-first decline-button-cancels unknown-cards".split(" "),
  ..."hides-output tools-at-their-end reload-stops-the-turn resumes-at-refusal questions-have-no-decline keeps-unsent-input no-reset".split(" "),
];

export const groups = Array.from({ length: GROUPS }, (_, group) => variations.filter((_, at) => at % GROUPS === group));
export const mixtures = [SPARING, variations.filter((name) => !SPARING.includes(name))];
