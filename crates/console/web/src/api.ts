// Every request to the server. Addresses are relative, so a proxy may serve us under any path.

import { currentRoute, link } from "./route";

export type Column = { name: string; type: string };

export type Table = {
  name: string;
  columns: Column[];
  key: string;
  time: string | null;
  timezone: string;
  shards: number;
  rows: number;
  segments: number;
  storedBytes: number;
};

export type Job = {
  id: number;
  kind: string;
  table: string;
  state: string;
  progress: string;
  error: string;
};

export type Status = {
  canWrite: boolean;
  release: string;
  ready: boolean;
  problem: string;
  storage: string;
  version: number;
  nodes: { id: string; role: string; address: string; state: string; pid: number }[];
  tables: Table[];
  jobs: Job[];
};

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly needsToken = false,
  ) {
    super(message);
  }
}

export function explain(error: unknown): string {
  return error instanceof Refusal ? error.message : "The server cannot be reached.";
}

const TOKEN = "headcount.token";

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null;
}

export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN, token);
}

/** A fragment reaches no server or log, and this takes it out of the history too. */
export function adoptTokenFromAddress(): void {
  const { page, params } = currentRoute();
  const token = params.get("token");
  if (token === null) return;
  if (/^[!-~]+$/.test(token)) setToken(token);
  params.delete("token");
  history.replaceState(null, "", link(page, params));
}

function credentials(): Record<string, string> {
  return hasToken() ? { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
}

function refusal(status: number, media: string | null, body: string): Refusal {
  const message = media === "application/json" ? JSON.parse(body).error : body.trim();
  return new Refusal(message || `The server answered ${status}.`, status === 401);
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const response = await fetch(path, { ...init, headers: credentials() });
  if (response.ok) return response;
  throw refusal(response.status, response.headers.get("content-type"), await response.text());
}

export async function fetchStatus(signal: AbortSignal): Promise<Status> {
  return (await request("console/status", { signal })).json();
}

/** Lets the browser draw and take input. Unlike a timer, it is not slowed in a hidden tab. */
export function breathe(): Promise<unknown> {
  return new Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = resolve;
    channel.port2.postMessage(null);
  });
}

/** The lines of a reply, as they arrive. */
export async function* feed<Line extends object>(
  kind: "query" | "watch",
  sql: string,
  signal: AbortSignal,
): AsyncGenerator<Line> {
  const response = await request(`console/${kind}`, { method: "POST", body: sql, signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const text of lines) {
      signal.throwIfAborted();
      const line: Line | { error: string } = JSON.parse(text);
      if ("error" in line) throw new Refusal(line.error);
      yield line;
      await breathe();
    }
  }
}

/** Loads one file, and returns the loader's notes. `fetch` cannot tell how much it has sent. */
export function upload(
  file: File,
  settings: URLSearchParams,
  onProgress: (share: number) => void,
  signal: AbortSignal,
): Promise<string[]> {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", `console/load?${settings}&file-name=${encodeURIComponent(file.name)}`);
    for (const [name, value] of Object.entries(credentials())) call.setRequestHeader(name, value);
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.upload.onload = () => onProgress(1);
    call.onload = () => {
      if (call.status === 200) resolve(JSON.parse(call.responseText).notes);
      else reject(refusal(call.status, call.getResponseHeader("content-type"), call.responseText));
    };
    call.onerror = reject;
    call.onabort = () => reject(new Refusal("Cancelled."));
    signal.onabort = () => call.abort();
    call.send(file);
  });
}
