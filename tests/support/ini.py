"""Configuration text. The three rules are live here unless a test says DryRun="yes"; None leaves a key out."""

CLUSTER = "prod"


def section(header, **settings):
    return f"[{header}]\n" + "".join(f"{key}={value}\n" for key, value in settings.items() if value is not None)


def daemon(**settings):
    return section("Daemon", **settings)


def cluster(name=CLUSTER, **settings):
    return section(f"Cluster {name}", **settings)


def crash_loop(name="default", **settings):
    return section(f"CrashLoop {name}", **{"DryRun": "no", **settings})


def stuck_pods(name="default", **settings):
    return section(f"StuckPods {name}", **{"DryRun": "no", **settings})


def nodes(name="default", **settings):
    return section(f"Nodes {name}", **{"DryRun": "no", **settings})


def all_rules(**settings):
    return crash_loop(**settings) + stuck_pods(**settings) + nodes(**settings)
