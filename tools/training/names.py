"""Where each recipe lives, so that the command line can list them without loading PyTorch."""

RECIPES = {
    "detector": "detector.DetectorRecipe",
    "embedder": "embedder.EmbedderRecipe",
    "embedder-triplet": "paper_embedders.TripletRecipe",
    "embedder-vpe": "paper_embedders.PrototypeRecipe",
    "barcode-locator": "barcode.LocatorRecipe",
    "barcode-locator-small": "barcode.SmallLocatorRecipe",
    "barcode-teacher": "barcode.TeacherRecipe",
    "barcode-reader": "barcode.ReaderRecipe",
    "date-locator": "expiry.LocatorRecipe",
    "date-reader": "expiry.ReaderRecipe",
    "label-locator": "label_locator.LabelLocatorRecipe",
    "price-locator": "price.LocatorRecipe",
    "price-reader": "price.ReaderRecipe",
    "hazard": "hazard.HazardRecipe",
    "hazard-mobilenet": "hazard.PlainRecipe",
    "hazard-paper": "hazard.PaperRecipe",
}
