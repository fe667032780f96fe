"""MkDocs hooks. The site mirrors the repository, so that one relative link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent
PATTERNS = (
    "README.md",
    "CHANGELOG.md",
    "docs/**/*.md",
    "docs/**/*.png",
    "docs/*.css",
    "examples/*.*",
)


def matching(pattern: str) -> list[str]:
    return sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern))


def on_config(config: MkDocsConfig) -> None:
    for section in config.nav:
        if section == {"Measurements": []}:
            section["Measurements"] = matching("docs/measurements/*.md")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path for pattern in PATTERNS for path in matching(pattern)]
    ours = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files(theme + ours)
