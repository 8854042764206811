/** A call to Authentik did not succeed. The message is fit for a condition. */
export abstract class AuthentikError extends Error {
  /** Whether Authentik may have done what was asked, or may still do it. */
  readonly mayComplete: boolean = false;
}

/** A setting is missing, or names a file that cannot be used. */
export class NotConfiguredError extends AuthentikError {
  override readonly name = "NotConfiguredError";
}

/** There was no answer, or none that came from Authentik's API. */
export class UnavailableError extends AuthentikError {
  override readonly name = "UnavailableError";
  /** Seconds that the server asked us to stay away. */
  readonly retryAfter?: number;
  override readonly mayComplete: boolean;

  constructor(message: string, options: { retryAfter?: number; mayComplete?: boolean } = {}) {
    super(message);
    this.retryAfter = options.retryAfter;
    this.mayComplete = options.mayComplete ?? true;
  }
}

/** The token is not accepted, or lacks a permission. */
export class UnauthorizedError extends AuthentikError {
  override readonly name = "UnauthorizedError";
}

/** Authentik refused a write, and changed nothing. */
export class RefusedError extends AuthentikError {
  override readonly name = "RefusedError";
  /** Authentik's complaint about each field, which may be translated. */
  readonly fields: Readonly<Record<string, string>>;

  constructor(fields: Record<string, string>) {
    const complaints = Object.entries(fields).map(([field, text]) => `${field}: ${text}`);
    super(`Authentik refused the application: ${complaints.join("; ")}`);
    this.fields = fields;
  }
}
