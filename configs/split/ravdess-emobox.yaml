# The six test folds of the EmoBox benchmark (Ma et al., 2024), by actor.
split: {test_speakers: "01,11,20,21; 04,10,12,14; 08,09,19,23; 03,05,07,24; 02,15,16,18; 06,13,17,22"}
