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
  Step,
  ThreadRow,
  TurnRow,
} from "./generated.ts";
export { CallError, type Chunk, type Connection, type Frame, type ListedThread, Store, type StoreEvents } from "./store.ts";
