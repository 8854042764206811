import { CommanderError } from "commander";
import { messageOf } from "../../shared/kube/index.ts";
import { paint, tell } from "./output.ts";

/** Something that the user can put right. It is shown without a stack trace; the exit status is 1. */
export class UserError extends Error {
  override readonly name: string = "UserError";
}

/** The command line itself is wrong. The exit status is 2. */
export class UsageError extends UserError {
  override readonly name = "UsageError";
}

/** The runtime's errors that need no stack trace. They are matched by name, since a bundle has its own classes. */
const EXPLAINED = new Set([
  "ApiError",
  "SettingsError",
  "DeclarationError",
  "KubeconfigError",
  "OptionError",
  "TimeoutError",
  "UnreachableError",
]);

/** Shows what ended a command, and returns the exit status. Only a fault in a program gets a stack trace. */
export function reportError(error: unknown): 0 | 1 | 2 {
  // Commander has already printed its help or its message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  tell(`${paint("red", "error:", process.stderr)} ${describeError(error)}`);
  return error instanceof Error && ["UsageError", "OptionError"].includes(error.name) ? 2 : 1;
}

/** The message of a user's mistake, and the stack trace of anything else. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return messageOf(error);
  const explained = error instanceof UserError || EXPLAINED.has(error.name) || "syscall" in error;
  return explained ? messageOf(error) : (error.stack ?? messageOf(error));
}
