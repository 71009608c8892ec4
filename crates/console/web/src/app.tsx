// The frame: navigation, the server's status, the token, the theme and dropped files.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { explain, fetchStatus, hasToken, Refusal, type Status } from "./api";
import { SqlPage } from "./editor/page";
import { ExplorePage } from "./explore/page";
import { ClusterPage } from "./pages/cluster";
import { JobsPage } from "./pages/jobs";
import { LoadPage } from "./pages/load";
import { SignIn } from "./pages/sign-in";
import { TablesPage } from "./pages/tables";
import { Empty, Problem } from "./parts";
import { link, useRoute } from "./route";

const PAGES = new Map([
  ["explore", "Explore"],
  ["retention", "Retention"],
  ["sql", "SQL"],
  ["load", "Load"],
  ["tables", "Tables"],
  ["jobs", "Jobs"],
  ["cluster", "Cluster"],
]);

function useStatus(page: string) {
  const [status, setStatus] = useState<Status>();
  const [failure, setFailure] = useState<unknown>();
  const [round, setRound] = useState(0);
  const refresh = () => setRound((round) => round + 1);
  // A new round asks again at once.
  useEffect(() => {
    const stop = new AbortController();
    let timer: number;
    const ask = async () => {
      try {
        setStatus(await fetchStatus(stop.signal));
        setFailure(undefined);
      } catch (error) {
        if (!stop.signal.aborted) setFailure(error);
      }
      if (!stop.signal.aborted) timer = setTimeout(ask, page === "jobs" ? 500 : 3000);
    };
    ask();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [page, round]);
  return { status, failure, refresh };
}

function useTheme(): [string, () => void] {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const [chosen, choose] = useState(() => localStorage.getItem("headcount.theme"));
  const theme = chosen ?? preferred;
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  const flip = () => {
    const other = theme === "dark" ? "light" : "dark";
    localStorage.setItem("headcount.theme", other);
    choose(other);
  };
  return [theme, flip];
}

/** Files dropped anywhere are handed to the Load page. */
function useDroppedFiles() {
  const [files, setFiles] = useState<File[]>([]);
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const stop = new AbortController();
    const on = (kind: "dragover" | "dragleave" | "drop", react: (event: DragEvent) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        event.stopPropagation();
        react(event);
      };
      addEventListener(kind, listener, { signal: stop.signal, capture: true });
    };
    on("dragover", () => setOver(true));
    on("dragleave", () => setOver(false));
    on("drop", (event) => {
      setOver(false);
      setFiles([...(event.dataTransfer?.files ?? [])]);
      location.hash = link("load");
    });
    return () => stop.abort();
  }, []);
  return { files, setFiles, isOver };
}

export function App() {
  const { page, params } = useRoute();
  const { status, failure, refresh } = useStatus(page);
  const [theme, flipTheme] = useTheme();
  const { files, setFiles, isOver } = useDroppedFiles();
  const title = PAGES.get(page) ?? "Not found";
  useEffect(() => {
    document.title = `${title} · Headcount`;
  }, [title]);

  if (failure instanceof Refusal && failure.needsToken)
    return <SignIn wasRefused={failure.message.includes("not valid")} onToken={refresh} />;

  const signOut = () => {
    sessionStorage.clear();
    location.reload();
  };
  const problem = failure ? explain(failure) : status?.problem;
  // Explore and Retention ask about the same table, filters and ID.
  const isQuestion = (name: string) => name === "explore" || name === "retention";
  return (
    <>
      <header class="top">
        <a class="brand" href={link("explore")}>
          <img src="assets/icon.svg" alt="" />
          Headcount
        </a>
        <nav>
          {[...PAGES].map(([name, label]) => (
            <a
              key={name}
              href={link(name, isQuestion(name) && isQuestion(page) ? params : undefined)}
              aria-current={name === page ? "page" : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
        <div class="tools">
          {status?.canWrite === false && <span class="badge">read-only</span>}
          <button type="button" class="quiet" onClick={flipTheme}>
            {theme === "dark" ? "Light" : "Dark"}
          </button>
          {hasToken() && (
            <button type="button" class="quiet" onClick={signOut}>
              Sign out
            </button>
          )}
        </div>
      </header>
      <main>
        <h1 class="unseen">{title}</h1>
        {problem && <Problem message={problem} />}
        {status && (
          <>
            {isQuestion(page) && (
              <ExplorePage
                key={page}
                page={page}
                tables={status.tables}
                params={params}
                theme={theme}
              />
            )}
            {page === "sql" && <SqlPage tables={status.tables} params={params} onRan={refresh} />}
            {page === "tables" && <TablesPage tables={status.tables} params={params} />}
            {page === "jobs" && <JobsPage status={status} />}
            {page === "cluster" && <ClusterPage status={status} params={params} />}
            {/* It stays, so that a load goes on while other pages are looked at. */}
            <div hidden={page !== "load"}>
              <LoadPage status={status} files={files} onFiles={setFiles} onLoaded={refresh} />
            </div>
          </>
        )}
        {PAGES.has(page) || <Empty title="There is no such page" />}
      </main>
      {isOver && <div class="drop-cover">Drop to load</div>}
    </>
  );
}
