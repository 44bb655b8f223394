import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";

import { invalid, messageOf } from "./errors.js";

/** How to reach the mesh. An option that is left out takes the variable named beside it. */
export interface ConnectionOptions {
  /** STEPMESH_ADDRESS: `host:port`, or several separated by commas. The default is 127.0.0.1:7420. */
  address?: string;
  /** STEPMESH_NAMESPACE. The default is the token's own, or else "default". */
  namespace?: string;
  /** STEPMESH_TOKEN. */
  token?: string;
  /** STEPMESH_TOKEN_FILE, which is read for each call. */
  tokenFile?: string;
  /** STEPMESH_TLS. Any of the three files implies it. They are read for each new connection. */
  tls?: boolean;
  /** STEPMESH_TLS_CA_FILE: the authorities to trust in place of the system's. */
  tlsCaFile?: string;
  /** STEPMESH_TLS_CERT_FILE: a client certificate. */
  tlsCertFile?: string;
  /** STEPMESH_TLS_KEY_FILE: that certificate's key. */
  tlsKeyFile?: string;
  /** STEPMESH_TLS_SERVER_NAME: the name to expect in the server's certificate. */
  tlsServerName?: string;
}

export interface Settings extends Omit<ConnectionOptions, "address"> {
  addresses: string[];
  namespace: string;
}

export function variable(name: string): string | undefined {
  return process.env[`STEPMESH_${name}`] || undefined;
}

export function splitList(text = ""): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
}

/** Fills in the environment and the defaults, and refuses a bad setting by name. */
export function resolveSettings(options: ConnectionOptions, addressVariable = "ADDRESS"): Settings {
  const address = options.address ?? variable(addressVariable) ?? "127.0.0.1:7420";
  const ownToken = options.token ?? options.tokenFile;
  const settings: Settings = {
    addresses: splitList(address),
    namespace: options.namespace ?? variable("NAMESPACE") ?? "",
    token: ownToken === undefined ? variable("TOKEN") : options.token,
    tokenFile: ownToken === undefined ? variable("TOKEN_FILE") : options.tokenFile,
    tlsCaFile: options.tlsCaFile ?? variable("TLS_CA_FILE"),
    tlsCertFile: options.tlsCertFile ?? variable("TLS_CERT_FILE"),
    tlsKeyFile: options.tlsKeyFile ?? variable("TLS_KEY_FILE"),
    tlsServerName: options.tlsServerName ?? variable("TLS_SERVER_NAME"),
  };
  if (settings.addresses.length === 0 || !settings.addresses.every((one) => /^[^\s/]+:\d{1,5}$/.test(one))) {
    throw invalid(
      `the address (STEPMESH_${addressVariable}) must be host:port, ` +
        `or several separated by commas, not "${address}"`,
    );
  }
  const tls = variable("TLS")?.toLowerCase() ?? "false";
  if (!["true", "1", "false", "0"].includes(tls)) throw invalid("STEPMESH_TLS must be true or false");
  settings.tls =
    (options.tls ?? ["true", "1"].includes(tls)) ||
    Boolean(settings.tlsCaFile ?? settings.tlsCertFile ?? settings.tlsKeyFile);
  if (settings.token && settings.tokenFile) throw invalid("set only one of STEPMESH_TOKEN and STEPMESH_TOKEN_FILE");
  if (!settings.tlsCertFile !== !settings.tlsKeyFile) {
    throw invalid("set both of STEPMESH_TLS_CERT_FILE and STEPMESH_TLS_KEY_FILE, or neither");
  }
  readToken(settings);
  if (settings.tls) readTls(settings);
  return settings;
}

function readSetting(name: string, path: string | undefined): string | undefined {
  try {
    // trim also takes off a byte-order mark.
    return path && readFileSync(path, "utf8").trim();
  } catch (error) {
    throw invalid(`STEPMESH_${name} cannot be read: ${messageOf(error)}`);
  }
}

export function readToken({ token, tokenFile }: Settings): string | undefined {
  const text = readSetting("TOKEN_FILE", tokenFile) ?? token?.trim();
  if ((tokenFile || token) && !/^[ -~]+$/.test(text ?? "")) {
    throw invalid(`STEPMESH_${tokenFile ? "TOKEN_FILE" : "TOKEN"} must hold one line of printable ASCII`);
  }
  return text;
}

export function readTls(settings: Settings): ReturnType<typeof createSecureContext> {
  const ca = readSetting("TLS_CA_FILE", settings.tlsCaFile);
  const cert = readSetting("TLS_CERT_FILE", settings.tlsCertFile);
  const key = readSetting("TLS_KEY_FILE", settings.tlsKeyFile);
  if (ca?.includes("BEGIN CERTIFICATE") === false) throw invalid("STEPMESH_TLS_CA_FILE holds no PEM certificate");
  try {
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    throw invalid(
      `STEPMESH_TLS_CERT_FILE and STEPMESH_TLS_KEY_FILE are not a PEM certificate and its key: ${messageOf(error)}`,
    );
  }
}
