// Loads, compactions and other work, running and recent.

import type { Job, Status } from "../api";
import { Badge, Card, Empty, Listing } from "../parts";
import { count, printable } from "../text";

function Progress({ job }: { job: Job }) {
  const [, done, all] = /(\d+) of (\d+)/.exec(job.progress) ?? [];
  const known = done && all ? { value: Number(done), max: Number(all) } : {};
  return (
    <span class="job-progress">
      {job.state === "running" && <progress key={all} aria-label="Progress" {...known} />}
      {printable(job.progress.replace(/\d{4,}/g, count))}
      {job.error && <span class="bad">{printable(job.error)}</span>}
    </span>
  );
}

export function JobsPage({ status }: { status: Status }) {
  const isRunning = (job: Job) => Number(job.state === "running");
  const jobs = status.jobs.toSorted(
    (left, right) => isRunning(right) - isRunning(left) || right.id - left.id,
  );
  const row = (job: Job) => [
    job.id,
    job.kind,
    job.table,
    <Badge key="state" state={job.state} />,
    <Progress key="progress" job={job} />,
  ];
  return (
    <Card title="Jobs">
      {jobs.length > 0 ? (
        <Listing headings={["#ID", "Kind", "Table", "State", "Progress"]} rows={jobs.map(row)} />
      ) : (
        <Empty title="Nothing has run since the server started">
          <p>Loads, backfills and compactions show here as they happen.</p>
        </Empty>
      )}
    </Card>
  );
}
