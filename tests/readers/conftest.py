import io
import zipfile

import numpy as np
import pytest

from boundcheck.readers.columns import Choice
from boundcheck.readers.dataset import read_dataset


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a data set."""

    def save_and_read(content, *, name="data.csv", numeric_target=False, **choice):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(tmp_path / name, Choice(**choice), numeric_target=numeric_target)

    return save_and_read


@pytest.fixture(scope="session")
def npz():
    """The bytes of an npz file, or of an npy file for an array without a name."""

    def saved(array=None, *, save=np.savez, **named):
        file = io.BytesIO()
        save(file, **named) if named else np.save(file, array)
        return file.getvalue()

    return saved


@pytest.fixture(scope="session")
def xlsx():
    """The bytes of a workbook, from each sheet's rows. `change` may edit the XML of each part."""

    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}" s="0"/>' if value is None else f'<c r="{place}"><v>{value}</v></c>'

    def sheet(rows):
        cells = ("".join(cell(f"{chr(65 + i)}{n}", x) for i, x in enumerate(row)) for n, row in enumerate(rows, 1))
        return f"<worksheet><sheetData>{''.join(f'<row>{row}</row>' for row in cells)}</sheetData></worksheet>"

    def saved(change=lambda xml: xml, **sheets):
        office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        link = f'<Relationship Id="{{}}" Type="{office}/{{}}" Target="{{}}"/>'.format
        names = "".join(f'<sheet name="{name}" sheetId="1" r:id="{name}"/>' for name in sheets)
        links = "".join(link(name, "worksheet", f"worksheets/{name}.xml") for name in sheets)
        parts = {
            "_rels/.rels": f"<Relationships>{link('book', 'officeDocument', 'xl/workbook.xml')}</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns:r="{office}"><sheets>{names}</sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            **{f"xl/worksheets/{name}.xml": sheet(rows) for name, rows in sheets.items()},
        }
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, xml in parts.items():
                archive.writestr(zipfile.ZipInfo(name), change(xml), zipfile.ZIP_DEFLATED)
        return file.getvalue()

    return saved
