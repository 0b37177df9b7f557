"""Programs from conda-forge."""

import asyncio


def install(wanted, prefix, **options):
    import rattler  # not needed by the quick tests

    async def solve_and_install():
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, show_progress=False, **options)

    asyncio.run(solve_and_install())
