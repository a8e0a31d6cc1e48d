"""A report's sentences, for tests of its wording."""

from clearfit.report.document import Bullets, Prose, spans_of, walk


def lines(report, title="Conclusions"):
    """Each paragraph and list item of a section, as plain text."""
    (section,) = [each for each in report.document.blocks if each.title == title]
    blocks = [each for each in walk(section.blocks) if isinstance(each, Prose | Bullets)]
    texts = [text for b in blocks for text in (b.items if isinstance(b, Bullets) else [b.text])]
    return ["".join(span.text for span in spans_of(text)) for text in texts]


def words(report, title="Conclusions"):
    return " ".join(lines(report, title))
