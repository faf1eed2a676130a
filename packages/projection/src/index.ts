export type {
  ApprovalRow,
  ApprovalState,
  Decision,
  Degraded,
  JsonValue,
  MessageRow,
  Phase,
  Projection,
  Reason,
  Session,
  Status,
  ThreadRow,
  TurnRow,
} from "./generated.ts";
export { CallError, type Chunk, type Connection, type Frame, Store, type StoreEvents } from "./store.ts";
