"""Runs all of scim2-tester's checks against a SCIM server, with the bearer token in SCIM_TOKEN.

    python-scim lab/scim_check.py https://HOST/scim/v2 CA_FILE

Prints each check that is not a success, and then the totals. Exits 1 if a check failed or none ran.
A departure from what the RFCs only recommend counts as a failure too.
"""

import argparse
import os
import ssl
import sys
from collections import Counter

from httpx2 import Client
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import Outcome, Status, iter_check_server

REQUEST_TIMEOUT_SECONDS = 30


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base_url", metavar="BASE_URL", help="where the server's /Users and /Groups are")
    parser.add_argument("ca_file", metavar="CA_FILE", help="the authority of the server's certificate")
    arguments = parser.parse_args()
    token = os.environ.get("SCIM_TOKEN", "").strip()
    if not token:
        parser.error("SCIM_TOKEN must hold a token from `keelward token create --scim PROVIDER`")
    try:
        trust = ssl.create_default_context(cafile=arguments.ca_file)
    except OSError as error:
        parser.error(f"cannot read {arguments.ca_file}: {error}")

    outcomes: Counter[Outcome] = Counter()
    with Client(
        base_url=arguments.base_url,
        headers={"Authorization": f"Bearer {token}"},
        verify=trust,
        timeout=REQUEST_TIMEOUT_SECONDS,
        # A proxy that the environment names must not get the token.
        trust_env=False,
    ) as http:
        for result in iter_check_server(SyncSCIMClient(http)):
            outcomes[result.status.outcome] += 1
            if result.status is not Status.SUCCESS:
                print(f"{result.status.name} {result.id}: {result.reason}", flush=True)

    passed = outcomes[Outcome.PASSED]
    failed = outcomes[Outcome.FAILED] + outcomes[Outcome.WARNING]
    print(f"{passed} passed, {failed} failed, {outcomes[Outcome.SKIPPED]} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
