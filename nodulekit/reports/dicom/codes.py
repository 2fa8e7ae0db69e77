"""The coded terms of the SEG and SR. A term that the standard lacks is in our private scheme.

A test checks the standard codes against pydicom's tables. Those lack RadLex, whose codes were
checked only against their use in other public projects.
"""

from pydicom.sr.coding import Code

PRIVATE = "99NODULEKIT"

DEVICE = Code("121007", "DCM", "Device")
CT = Code("25045-6", "LN", "CT unspecified body region")
ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
NODULE = Code("27925004", "SCT", "Nodule")
MASS = Code("4147007", "SCT", "Mass")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
COMMENT = Code("121106", "DCM", "Comment")
FOLLOW_UP = Code("111053", "DCM", "Recommended Follow-up")
LEARNED = Code("123110", "DCM", "Artificial Intelligence")
THRESHOLDED = Code("123105", "DCM", "Histogram Analysis")

LUNG = Code("39607008", "SCT", "Lung")
# By the first and the second letter of a lobe's abbreviation.
SIDES = {"R": Code("24028007", "SCT", "Right"), "L": Code("7771000", "SCT", "Left")}
LOBES = {
    "U": Code("45653009", "SCT", "Upper lobe of lung"),
    "M": Code("72481006", "SCT", "Middle lobe of right lung"),
    "L": Code("90572001", "SCT", "Lower lobe of lung"),
}

MM = Code("mm", "UCUM", "mm")
MM3 = Code("mm3", "UCUM", "cubic millimeter")
HU = Code("[hnsf'U]", "UCUM", "Hounsfield unit")
DAYS = Code("d", "UCUM", "day")
PERCENT = Code("%", "UCUM", "Percent")

LONG_AXIS = Code("103339001", "SCT", "Long axis")
SHORT_AXIS = Code("103340004", "SCT", "Short axis")
DIAMETER = Code("81827009", "SCT", "Diameter")
MEAN = Code("373098007", "SCT", "Mean")
VOLUME = Code("118565006", "SCT", "Volume")
SUM_OF_VOXELS = Code("126030", "DCM", "Sum of segmented voxel method for volume")
ATTENUATION = Code("112031", "DCM", "Attenuation Coefficient")
SOLID_SIZE = Code("SOLID-SIZE", PRIVATE, "Size of the solid part")
SOLID_MEAN = Code("SOLID-MEAN", PRIVATE, "Mean diameter of the solid part")
DIAMETER_CHANGE = Code("442714003", "SCT", "Difference in size")
VOLUME_CHANGE = Code("VOLUME-CHANGE", PRIVATE, "Change in volume")
MASS_CHANGE = Code("MASS-CHANGE", PRIVATE, "Change in mass")
INTERVAL = Code("INTERVAL", PRIVATE, "Time since the earlier scan")
DOUBLING_TIME = Code("VDT", PRIVATE, "Volume doubling time")
CANCER_RISK = Code("111047", "DCM", "Probability of cancer")
SCREENING_MODEL = Code("SCREENING-RISK", PRIVATE, "Two-year risk model for screening populations")
BROCK = Code("BROCK", PRIVATE, "Probability of cancer by the Brock model")
MAYO = Code("MAYO", PRIVATE, "Probability of cancer by the Mayo model")

PRESENCE = Code("PRESENCE", PRIVATE, "Presence of the nodule")
PRESENT = Code("52101004", "SCT", "Present")
ABSENT = Code("272519000", "SCT", "Absent")
UNDETERMINED = Code("373068000", "SCT", "Undetermined")
TYPE = Code("TYPE", PRIVATE, "Nodule type")
TYPES = {
    "solid": Code("RID50151", "RADLEX", "solid pulmonary nodule"),
    "part-solid": Code("RID50152", "RADLEX", "part-solid pulmonary nodule"),
    "non-solid": Code("RID50153", "RADLEX", "non-solid pulmonary nodule"),
}
MARGIN = Code("111037", "DCM", "Margins")
MARGINS = {
    "smooth": Code("82280004", "SCT", "Smooth"),
    "spiculated": Code("112136", "DCM", "Spiculated"),
    "lobulated": Code("112135", "DCM", "Lobulated"),
    "ill-defined": Code("300841009", "SCT", "Poorly defined"),
}
CHANGE = Code("CHANGE", PRIVATE, "Change since the earlier scan")
CHANGES = {
    "new": Code("NEW", PRIVATE, "New"),
    "growing": Code("15454001", "SCT", "Increase in size"),
    "stable": Code("129723006", "SCT", "No significant changes in the finding"),
    "shrinking": Code("19776001", "SCT", "Decrease in size"),
    "not found": Code("NOT-FOUND", PRIVATE, "Not found"),
    "uncertain": Code("UNCERTAIN", PRIVATE, "Uncertain, may be new"),
}
LUNG_RADS = Code("RID50134", "RADLEX", "Lung-RADS assessment")
CATEGORIES = {
    "1": Code("RID50136", "RADLEX", "Lung-RADS 1"),
    "2": Code("RID50137", "RADLEX", "Lung-RADS 2"),
    "3": Code("RID50138", "RADLEX", "Lung-RADS 3"),
    "4A": Code("RID50139", "RADLEX", "Lung-RADS 4A"),
    "4B": Code("RID50140", "RADLEX", "Lung-RADS 4B"),
}
LUNG_RADS_RULE = Code("LUNG-RADS-RULE", PRIVATE, "Lung-RADS v2022 rule")
FLEISCHNER = Code("FLEISCHNER", PRIVATE, "Fleischner 2017 advice, for an incidental nodule")
