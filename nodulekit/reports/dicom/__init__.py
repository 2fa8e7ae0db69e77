"""A screening read as DICOM SEG and SR, for PACS."""
