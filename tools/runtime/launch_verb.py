"""`ros2 launch` for the PyPI runtime, which has the launch library but not the verb."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource
from ros2cli.command import CommandExtension

from launch import LaunchDescription, LaunchService


class LaunchCommand(CommandExtension):
    """Run a launch file."""

    def add_arguments(self, parser: ArgumentParser, cli_name: str) -> None:
        parser.add_argument("words", nargs="+", help="PACKAGE FILE or a path, then NAME:=VALUE...")
        parser.add_argument("-s", "--show-args", action="store_true", help="list the arguments")
        parser.add_argument("-d", "--debug", action="store_true", help="log at debug level")

    def main(self, *, parser: ArgumentParser, args: Namespace) -> int:
        arguments = [tuple(word.split(":=", 1)) for word in args.words if ":=" in word]
        source = AnyLaunchDescriptionSource(str(_find([w for w in args.words if ":=" not in w])))
        if args.show_args:
            for (
                argument
            ) in source.try_get_launch_description_without_context().get_launch_arguments():
                default = "".join(part.describe() for part in argument.default_value or [])
                print(f"{argument.name}: {argument.description} (default: {default or 'none'})")
            return 0
        # Without a terminal, Ctrl-C does not reach the children unless launch passes it on.
        service = LaunchService(noninteractive=not sys.stdin.isatty(), debug=args.debug)
        include = IncludeLaunchDescription(source, launch_arguments=arguments)
        service.include_launch_description(LaunchDescription([include]))
        return int(service.run())


def _find(words: list[str]) -> Path:
    if len(words) == 1 and Path(words[0]).is_file():
        return Path(words[0])
    if len(words) != 2:
        sys.exit(f"Expected PACKAGE FILE or a path, then NAME:=VALUE arguments; got {words}.")
    package, name = words
    try:
        return next(Path(get_package_share_directory(package)).rglob(name))
    except (PackageNotFoundError, StopIteration):
        sys.exit(f"Found no launch file '{name}' in a package '{package}'.")
