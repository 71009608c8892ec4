// CodeMirror, set up for our SQL.

import { autocompletion, closeBrackets, completeFromList } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { PostgreSQL, sql } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { Compartment } from "@codemirror/state";
import {
  EditorView,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Table } from "../api";
import { printable } from "../text";

/** A statement, and where it starts in the text. */
export type Statement = { sql: string; from: number };

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.typeName, tags.bool, tags.null], color: "var(--accent-text)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.number, color: "var(--warm)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const LOOK = EditorView.theme({
  "&": { height: "100%", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "var(--text)", padding: "10px 0" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)", paddingLeft: "8px" },
  ".cm-tooltip": { background: "var(--card)", border: "1px solid var(--line)" },
  ".cm-lintRange-error": {
    backgroundImage: "none",
    backgroundColor: "var(--bad-wash)",
    textDecoration: "underline wavy var(--bad)",
  },
});

/** Left to itself, Chromium gives text that replaces a coloured word an inline style. */
const PLAIN_OVERTYPING = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type" });
    return true;
  },
});

export class Editor {
  private readonly view: EditorView;
  private readonly language = new Compartment();

  constructor(host: HTMLElement, onRun: () => void, onEdit: (text: string) => void) {
    const run = () => {
      onRun();
      return true;
    };
    // In a shadow root CodeMirror needs no inline style sheet, which the security policy forbids.
    const root = host.attachShadow({ mode: "open" });
    this.view = new EditorView({
      root,
      parent: root,
      extensions: [
        keymap.of([{ key: "Mod-Enter", run }, ...defaultKeymap, ...historyKeymap]),
        [lineNumbers(), history(), highlightSpecialChars(), bracketMatching(), closeBrackets()],
        [
          autocompletion(),
          syntaxHighlighting(COLOURS),
          LOOK,
          PLAIN_OVERTYPING,
          this.language.of([]),
        ],
        placeholder("SELECT count(DISTINCT …) FROM …"),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.updateListener.of((update) => update.docChanged && onEdit(this.text)),
      ],
    });
    this.view.focus();
  }

  get text(): string {
    return this.view.state.doc.toString();
  }

  set text(insert: string) {
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    if (insert !== this.text) this.view.dispatch({ changes });
  }

  suggest(tables: Table[]): void {
    const columns = (table: Table) => table.columns.map(({ name }) => name);
    const schema = Object.fromEntries(tables.map((table) => [table.name, columns(table)]));
    const labels = [...new Set(tables.flatMap(columns))].filter((name) => /^\w+$/.test(name));
    const everyColumn = PostgreSQL.language.data.of({
      autocomplete: completeFromList(
        labels.map((label) => ({ label, type: "property", boost: 1 })),
      ),
    });
    const language = sql({ dialect: PostgreSQL, schema, upperCaseKeywords: true });
    this.view.dispatch({ effects: this.language.reconfigure([language, everyColumn]) });
  }

  insert(text: string): void {
    this.view.dispatch(this.view.state.replaceSelection(text));
    this.view.focus();
  }

  /** The selection, or else the statement at the cursor or the last one before it. */
  statement(): Statement {
    const { from, to } = this.view.state.selection.main;
    if (from < to) return { sql: this.text.slice(from, to), from };
    let found: Statement | undefined;
    let [start, hasCode] = [0, false];
    const end = (at: number) => {
      if (hasCode && (!found || start < from))
        found = { sql: this.text.slice(start, at), from: start };
      [start, hasCode] = [at + 1, false];
    };
    PostgreSQL.language.parser.parse(this.text).iterate({
      enter: (node) => {
        if (node.name === ";") end(node.from);
        else if (!/^(Script|Statement)$|Comment$/.test(node.name)) hasCode = true;
      },
    });
    end(this.text.length);
    return found ?? { sql: "", from: 0 };
  }

  /** Underlines what `message` speaks of, if the statement is still there. */
  mark(statement: Statement | undefined, message: string): void {
    const isUnchanged = statement && this.text.startsWith(statement.sql, statement.from);
    const places = isUnchanged && message ? [culprit(statement.sql, message)] : [];
    const diagnostics = places.map(([from, to]) => ({
      from: from + (statement?.from ?? 0),
      to: to + (statement?.from ?? 0),
      severity: "error" as const,
      message: printable(message),
    }));
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  destroy(): void {
    this.view.destroy();
  }
}

/** The span that an error names, or else all of the statement. */
function culprit(sql: string, message: string): [number, number] {
  const [, line, column] = /Line: (\d+), Column: (\d+)$/.exec(message) ?? [];
  if (line && column) {
    const lines = sql.split("\n");
    const before = [...(lines[Number(line) - 1] ?? "")].slice(0, Number(column) - 1).join("");
    const from = [...lines.slice(0, Number(line) - 1), before].join("\n").length;
    const at = Math.min(from, sql.length);
    return [at, at + (/^(\w+|.)/u.exec(sql.slice(at))?.[0].length ?? 0)];
  }
  const name = /no (?:table|column) named (.+?)(?:: did you mean|$)|function '(.+?)'/.exec(message);
  const word = (name?.[1] ?? name?.[2])?.replace(/[^\w]/g, "\\$&");
  const found = word && new RegExp(`(?<!\\w)${word}(?!\\w)`, "i").exec(sql);
  if (found) return [found.index, found.index + found[0].length];
  return [sql.length - sql.trimStart().length, sql.trimEnd().length];
}
