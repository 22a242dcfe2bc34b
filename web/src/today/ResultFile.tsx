import "../pages/chat.css";

/** The chat's view of a file, loaded with its styles only when a result's file is opened. */
export { Files as default } from "../chat/Files";
