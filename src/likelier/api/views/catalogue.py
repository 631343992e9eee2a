"""How the list of families is shown."""

from collections.abc import Sequence

from likelier.api.result import Result
from likelier.families import catalogue
from likelier.render.document import Block, Facts, Heading, Paragraph
from likelier.render.export import Record


class Families(Result):
    def _records(self) -> Sequence[Record]:
        return [entry._asdict() for entry in catalogue()]

    def _content(self) -> Record:
        return {"families": self._records()}

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for kind in dict.fromkeys(entry.kind for entry in catalogue()):
            blocks.append(Heading(kind))
            for entry in (entry for entry in catalogue() if entry.kind == kind):
                forms = " or ".join(f"{entry.name}({a})" for a in entry.arguments.split(" | "))
                blocks.append(Facts([("likelier", forms), ("R", entry.r), ("SciPy", entry.scipy)]))
        more = "A model can also name any distribution of scipy.stats, as in y ~ scipy.skewnorm."
        return [*blocks, Paragraph(more)]
