"""Fill the small wheel from the folder above, where hatch's own patterns do not reach."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Core(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root).parent
        for path in (root / "mdlib").rglob("*.py"):
            name = path.relative_to(root)
            if name.parts[1] not in ("report", "__main__.py"):
                build_data["force_include"][str(path)] = name.as_posix()
        build_data["extra_metadata"][str(root / "LICENSE")] = "LICENSE"
