"""The figures of a running server: clicks, ZeroGPU's workers, and load."""

from styleforge.bench.records import Record
from styleforge.bench.report.cells import table

WORKERS = {"first": "The server's first", "fresh": "A fresh one", "reused": "A reused one"}
GAUGES = {
    "memory_mb": "Server's memory, MiB",
    "gpu_mb": "GPU's memory, MiB",
    "disk_mb": "Temporary files, MiB",
    "entries": "Files and folders",
}


def clicks(record: Record) -> str:
    rows = (
        [name.capitalize(), str(row["network_ms"]), "{median} ({most})".format(**row["beyond_ms"])]
        for name, row in record["clicks"].items()
    )
    head = ["From click to picture", "Network, ms", "All else, median ms (longest)"]
    return "Chromium {chromium}, {date}.\n\n".format(**record) + table(head, rows)


def workers(record: Record) -> str:
    facts = (
        "{device}, on the `{engine}` path, {date}. The server compiled {kernels_at_start_up} "
        "kernels at start-up, and the workers {compiled_by_workers}.".format(**record),
        f"The server {'started' if record['server_started_cuda'] else 'never started'} CUDA.",
        f"{'Later workers' if record['paths_timed_again'] else 'Only the first'} timed the paths.",
    )
    rows = (
        [
            label,
            *("{median:.2f} ({most:.2f})".format(**record[kind][k]) for k in ("call_s", "gpu_s")),
        ]
        for kind, label in WORKERS.items()
    )
    head = ["Worker", "Whole call, median s (longest)", "GPU held, s"]
    return f"{' '.join(facts)}\n\n{table(head, rows)}"


def largest_jobs(record: Record) -> str:
    rows = ([name, str(job["asked_s"]), str(job["gpu_s"])] for name, job in record["jobs"].items())
    return table(["Largest job", "Asks for, s", "Takes, s"], rows)


def load(record: Record) -> str:
    right = record["requests"] - len(record["wrong"])
    facts = [
        "{device}, {date}.".format(**record),
        f"**{right} of {record['requests']} answers were right**,",
        f"in {record['seconds']:.0f} seconds.",
        "A photo typically waited {median:.1f} s, and {most:.1f} s at most.".format(
            **record["photo_s"]
        ),
    ]
    if flood := record["flood"]:
        taken, refused = (
            sum(count for what, count in flood.items() if what.endswith(how))
            for how in ("taken", "refused")
        )
        facts.append(f"The flood got {taken} jobs and {refused} refusals.")
    history = [*record["course"][::2], record["at_rest"] | {"done": "At rest"}]
    head = ["Requests done", *(str(each["done"]) for each in history)]
    rows = (
        [label, *(str(each[key]) for each in history)]
        for key, label in GAUGES.items()
        if key in history[0]
    )
    return f"{' '.join(facts)}\n\n{table(head, rows)}"
